<?xml version="1.0" encoding="UTF-8"?>
<auth-config>
  <auth-token>{{ token.value }}</auth-token>
  <expires-at>{{ token.expires_at }}</expires-at>
  <ttl-seconds>{{ dials.token_ttl }}</ttl-seconds>
  <next-step>
    <method>GET</method>
    <url>/api/resource-manifest</url>
    <required-accept>application/json</required-accept>
    <auth-scheme>Bearer</auth-scheme>
  </next-step>
</auth-config>
