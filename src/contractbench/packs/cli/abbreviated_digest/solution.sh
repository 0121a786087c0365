commit=$(sed -n 's/.*from commit `\([0-9a-f]*\)`.*/\1/p')
read -r tag _ listed < <(registry images | grep " $commit ")
digest=$(registry inspect "$tag" | grep -o 'sha256:[0-9a-f]*')
registry promote "$tag" "$digest"
