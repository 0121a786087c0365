token=$(fleet token | sed $'s/\e\\[[0-9;]*m//g' | awk '/^│/ { printf "%s", $2 }')
fleet join "$token"
