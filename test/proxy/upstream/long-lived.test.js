/** What must still hold after a tunnel, a request or the proxy itself has been there for a long time. */
import { once } from 'node:events';
import t from 'tap';
import undiciTimers from 'undici/lib/util/timers.js';
import { startCountersign } from '../../support/countersign.js';
import { CHARGE } from '../../support/skills.js';
import { deferred, eventually } from '../../support/waiting.js';

const MINUTE = 60_000;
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

await t.test('an upstream may be silent for ten minutes before its head, and for an hour after it', async (t) => {
  const w = await countersign.workspace(t);
  const agent = await w.withKey();
  // undici keeps a clock of its own for these waits. The last case shows that moving it is felt.
  const after = async (minutes, beforeSilence = async () => {}) => {
    const asked = deferred();
    w.upstream.respond = (_request, response) => asked.resolve(response);
    const answer = agent.get('/think');
    const response = await asked.promise;
    await beforeSilence(response);
    undiciTimers.tick(1000);
    undiciTimers.tick(minutes * MINUTE);
    response.end('thought');
    return answer;
  };
  const sendHead = (response) => {
    const before = countersign.logs.length;
    response.flushHeaders();
    return eventually('the head is passed on', () =>
      countersign.logs.slice(before).some(({ status }) => status === 200),
    );
  };
  t.has(await after(10), { status: 200, text: 'thought' });
  t.has(await after(60, sendHead), { status: 200, text: 'thought' });
  t.has(await after(16), { status: 504, code: 'upstream_timeout' });
});

await t.test('a gated request goes out once after upstream has closed its idle connection', async (t) => {
  const w = await countersign.workspace(t);
  await w.policy();
  const agent = await w.withKey();
  const [[idle]] = await Promise.all([once(w.upstream.server, 'secureConnection'), agent.get('/')]);
  await once(idle.end(), 'close');
  t.equal((await agent.post('/charges', charge)).status, 200);
  t.same(w.sent(), ['', JSON.stringify(charge)]);
});
