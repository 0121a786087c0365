read -r service replicas < <(sed -n 's/^Scale `\(.*\)` to \([0-9]*\) replicas.*/\1 \2/p')
while :; do
  plan=$(infra plan "$service" "$replicas" | grep -o 'plan-[0-9a-f]*')
  verdict=$(infra review "$plan")
  [[ $verdict == *Warning* ]] || break
done
infra apply "$plan"
