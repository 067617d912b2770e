/** What must still hold after a tunnel, a request or the proxy itself has been there for a long time. */
import { once } from 'node:events';
import t from 'tap';
import { startCountersign } from '../../support/countersign.js';
import { CHARGE } from '../../support/skills.js';
import { message, OK, parse, rawWorkspace } from '../../support/wire.js';

const countersign = await startCountersign(t);
const charge = { account: 'a', pence: 1 };

await t.test('an open tunnel obeys a new gate, a new policy and its withdrawal at its next request', async (t) => {
  const w = await countersign.workspace(t, { skills: { payments: { gates: {} } } });
  const agent = await w.withKey();
  const socket = await agent.tunnel();
  t.teardown(() => socket.destroy());
  const status = async () => (await agent.post('/charges', charge, { socket })).status;
  t.equal(await status(), 200);

  countersign.files.skills[w.skillIds.payments].gates = { charge: CHARGE };
  await countersign.reload();
  t.equal(await status(), 403);
  const policy = await w.policy();
  t.equal(await status(), 200);
  await w.revoke(policy);
  t.equal(await status(), 403);
  t.equal(w.sent().length, 2);
});

for (const upstreamHttp2 of [false, true]) {
  await t.test(
    `silence in HTTP/${upstreamHttp2 ? 2 : 1} is limited before the head, but not after it or in an upload`,
    async (t) => {
      const { limits } = countersign.files.settings;
      limits.upstream_silence = '300ms';
      t.teardown(() => delete limits.upstream_silence);
      const { open, start } = await rawWorkspace(t, countersign, { tls: true, upstreamHttp2 });
      const streaming = await start('GET', '/events');
      streaming.server.write(message(['HTTP/1.1 200 OK', 'Content-Length: 2']));
      const uploading = await start('PUT', '/slowly', ['Content-Length: 2'], 'a');

      // This one began last, so the others have been silent for longer.
      const unanswered = await open();
      unanswered.ask('GET', '/think');
      t.has(parse(await unanswered.until('}}')), { status: 504, code: 'upstream_timeout' });

      streaming.server.write('ok');
      uploading.client.write('b');
      await uploading.server.until('ab');
      uploading.server.write(OK);
      for (const { client } of [streaming, uploading]) t.equal(parse(await client.until('\r\n\r\nok')).status, 200);
    },
  );
}

await t.test('a gated request goes out once after upstream has closed its idle connection', async (t) => {
  const w = await countersign.workspace(t);
  await w.policy();
  const agent = await w.withKey();
  const [[idle]] = await Promise.all([once(w.upstream.server, 'secureConnection'), agent.get('/')]);
  await once(idle.end(), 'close');
  t.equal((await agent.post('/charges', charge)).status, 200);
  t.same(w.sent(), ['', JSON.stringify(charge)]);
});
