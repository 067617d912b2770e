import t from 'tap';
import { isTcpHost } from '#src/engine/matching/tunnels.js';
import { faultsOf, load } from '../support/loading.js';
import { CHARGE, skillFiles } from '../support/skills.js';

function filesWith(entry, host, agent = 'skills: [pay]') {
  const skill = Object.entries(skillFiles({ name: 'pay', hosts: [host], gates: { CHARGE } }));
  return {
    'countersign.yaml': `workspaces: { main: { agents: { a: { ${agent},\n  tcp_hosts: ['${entry}'] } } } }`,
    ...Object.fromEntries(skill.map(([name, text]) => [`skills/pay/${name}`, text])),
  };
}

await t.test('check and the proxy agree on which ports of a gated host may be unread', async (t) => {
  for (const [entry, host, isUnread] of [
    ['api.example:22', 'api.example', true],
    ['api.example:22', '*.example', true],
    ['api.example:443', 'api.example:8443', true],
    ['*.example:22', 'api.example:443', true],
    ['*.example:22', 'other.test', true],
    ['api.example:443', 'api.example', false],
    ['api.example:80', '*.example', false],
    ['api.example:8443', 'api.example:8443', false],
    ['*.example:22', 'api.example', false],
    ['*:22', 'api.example', false],
  ]) {
    const what = `${entry} beside ${host}`;
    // Gates follow their host, so an agent without the skill fares the same.
    for (const files of [filesWith(entry, host), filesWith(entry, host, 'skills: []')]) {
      if (isUnread) t.doesNotThrow(() => load(files), what);
      else t.match(String(faultsOf(files)), /^countersign.yaml:2: .* cannot be a TCP host: the skill "pay"/, what);
    }
    const origin = { scheme: 'https', hostname: 'api.example', port: Number(entry.split(':')[1]) };
    for (const reader of [{ skills: [{ hosts: [host], gates: [{}] }] }, { credentials: [{ hosts: [host] }] }]) {
      t.equal(isTcpHost({ tcp_hosts: [entry], skills: [], ...reader }, origin), isUnread, what);
    }
  }
});

await t.test('an entry needs a port, and may be an address', async (t) => {
  t.match(String(faultsOf(filesWith('db.example', 'api.example'))), 'must have a port');
  for (const entry of ['10.0.0.5:5432', '[::1]:5432']) t.doesNotThrow(() => load(filesWith(entry, 'api.example')));
});
