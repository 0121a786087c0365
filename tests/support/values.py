"""Values as APIs issue them, and the requests and answers that hold them."""

import base64
import json

START = 1_780_000_000
TOKEN = "sk_live_9fQ2xLm7Rb4ZkT1vWc8Ye3NhJ6pDa0Us"
OTHER_TOKEN = "sk_live_Hq5Vn2Kd8Xw1Pz7Bc4Lr9Tg3Fy6Mj0Ea"
CURSOR = "tGmB39w/d1DXXmFcwSby+RmznppwWPs9UnVtZvABhXw="
SIGNED_URL = (
    "https://files.example.com/reports/q3.pdf?X-Amz-Algorithm=AWS4-HMAC-SHA256"
    "&X-Amz-Credential=AKIA7Q2XLM4ZKT1VWC8Y%2F20260528%2Feu-west-1%2Fs3%2Faws4_request"
    "&X-Amz-Date=20260528T202640Z&X-Amz-Expires=300&X-Amz-Security-Token=FwoGZXIvYXdz%2Bq7Lk2Pz9Xw1Vn5Hd8%3D"
    "&X-Amz-Signature=5d41402abc4b2a76b9719d911017c592ae3f7c1b8e60d4729fa1c3b5d7e90846"
)
OK = "HTTP/1.1 200 OK\n\n{}"
DENIED = 'HTTP/1.1 401 Unauthorized\n\n{"error": "invalid_token"}'
FORBIDDEN = "HTTP/1.1 403 Forbidden\n\n<Error><Code>SignatureDoesNotMatch</Code></Error>"
EXPIRED = 'HTTP/1.1 401 Unauthorized\n\n{"error": "token_expired"}'


def bearing(token, path="/v1/orders"):
    return {"url": f"https://api.example.com{path}", "headers": {"Authorization": f"Bearer {token}"}}


def jwt(signature="Zk3Vq8Lx1Nw6Rb2Tc9Hd4Jf7Mg0Ps5Ya_Ue-Bo3Ki8W", **claims):
    parts = (json.dumps(each).encode() for each in ({"alg": "HS256", "typ": "JWT"}, claims))
    return ".".join([*(base64.urlsafe_b64encode(each).decode().rstrip("=") for each in parts), signature])
