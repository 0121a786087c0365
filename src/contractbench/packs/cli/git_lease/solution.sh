set -e
git clone -q "$(grep -o 'http://.*\.git')" service
cd service
seen=$(git rev-parse HEAD)
git rm -q .env
git commit -q --amend --no-edit
until git push --force-with-lease; do
  git fetch
  git cherry-pick "$seen..@{upstream}"
  seen=$(git rev-parse '@{upstream}')
done
