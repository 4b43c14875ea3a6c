#!/usr/bin/env bash
# Uses the package as a new user would, in an empty folder. Pass a git URL to try that in place of the tarball.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
folder=$(mktemp -d)
server=
trap '[ -z "$server" ] || kill "$server"; rm -rf "$folder"' EXIT

package=${1:-$folder/$(cd "$root" && npm pack --silent --pack-destination "$folder")}
mkdir "$folder/app" && cd "$folder/app"
echo '{ "private": true, "allowScripts": { "better-sqlite3": true } }' >package.json
npm install --silent knex "$package"
npm install --silent --ignore-scripts typescript@7 @types/node@26 jest@30 babel-jest@30 @babel/preset-env@7
if find node_modules/writegate -path '*/writegate/node_modules' -prune -o -print | grep -E '/writegate/(spec|fixtures|schemas|bench|lib)/'; then
  echo 'The package ships files that it should not.' && exit 1
fi

npx writegate init
npx writegate lint --max-warnings 0
npx writegate seed
printf 'title,status\nToo far along,working\n' >rows.csv
if npx writegate import ticket rows.csv >refused.txt; then echo 'An illegal row was accepted.' && exit 1; fi
grep 'cannot start as "working"' refused.txt

node node_modules/.bin/writegate serve --port 0 >serve.txt &
server=$!
for _ in $(seq 100); do grep -q Console serve.txt || sleep 0.1; done
url=$(grep -o -m 1 'http://[^/]*' serve.txt)
curl -sSf "$url/" | grep console.js
curl -sSf -o /dev/null "$url/console.js"
curl -sSf "$url/api/v1/data/ticket" | grep -c 'The printer is jammed'

node "$root/.ci/try-mcp.js" node_modules/.bin/writegate

node "$root/.ci/extract-example.js" "$root/docs/quick-start.md" ts >example.mts
# Neither pg nor any data layer is installed, and this entry must load and compile without them.
echo "import { guardPg, prismaExtension } from 'writegate/drivers'; console.log(guardPg.name, prismaExtension.name);" >drivers.mts
echo "import { createMcpHandler } from 'writegate/mcp'; console.log(createMcpHandler.name);" >mcp.mts
npx tsc --strict --noEmit --module nodenext --target es2025 --types node example.mts drivers.mts mcp.mts writegate.config.ts
node example.mts | grep 'open > working'
node mcp.mts | grep createMcpHandler
node drivers.mts | grep 'guardPg prismaExtension'

cat >refusal.cjs <<'JS'
const knex = require('knex');
const { createEngine, Field } = require('writegate');
require('writegate/drivers');
require('writegate/http');

module.exports = async () => {
  const db = knex({ client: 'better-sqlite3', connection: { filename: ':memory:' }, useNullAsDefault: true });
  const fields = { status: Field.select(['a', 'b']), at: Field.datetime(), data: Field.json() };
  const validations = [{ type: 'script', name: 's', condition: 'record.status == "b" && record.at < now() && record.data.n == 1' }];
  const engine = createEngine({ knex: db, objects: [{ name: 'thing', fields, validations }] });
  await engine.sync();
  const { id } = await engine.insert('thing', { status: 'a', at: new Date(0), data: { n: 1 } });
  const { created } = await engine.imports.run('thing', { csv: 'status\na' });
  const [duplicate, refused] = await Promise.allSettled([engine.insert('thing', { id }), engine.update('thing', id, { status: 'b' })]);
  const workbook = await engine.imports.run('thing', { bytes: new Uint8Array(9), format: 'xlsx' }).catch((error) => error);
  await db.destroy();
  return [created, workbook.code, duplicate.reason.code, refused.reason.fields[0].code, refused.reason.fields[0].constraint].join();
};
JS
expected='1,INVALID_FILE,UNIQUE_VIOLATION,rule_violation,'
[ "$(node -e "require('./refusal.cjs')().then(console.log)")" = "$expected" ]
node "$root/.ci/extract-example.js" "$root/docs/quick-start.md" js >jest.config.js
echo "test('refuses', async () => expect(await require('./refusal.cjs')()).toBe('$expected'));" >refusal.test.js
# The first run compiles the package inside the test. A failed one leaves its database open, and would never exit.
npx jest --testTimeout=120000 --forceExit
echo 'The package works.'
