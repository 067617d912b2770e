import t from 'tap';
import { withKey } from '../../support/api.js';
import { onEachStore } from '../../support/countersign.js';
import { startUpstream } from '../../support/upstream.js';

await onEachStore(t, async (t, countersign) => {
  await t.test('a key has a name and a maker, whether a person or a program made it', async (t) => {
    const w = await countersign.workspace(t);
    const { id, key } = await w.admin.post('/v1/keys', { name: 'Scheduler', authorities: ['turns:open'] });
    await w.admin.post('/v1/agents/billing/keys', { name: ' Production ' });
    await withKey(countersign.control, key).post('/v1/agents/billing/keys');
    t.match(await w.admin.list('/v1/agents/billing/keys'), [
      { name: null, maker: { kind: 'key', id, name: 'Scheduler' }, made_by: null },
      { name: 'Production', maker: { kind: 'person', name: 'Admin' }, made_by: { name: 'Admin' } },
    ]);
  });

  await t.test("a key's last use moves on within one turn, and no request writes it", async (t) => {
    const w = await countersign.workspace(t);
    const [agent] = [await w.withKey(), await w.withKey()];
    const uses = async () => (await w.admin.list('/v1/agents/billing/keys')).map((key) => key.last_used_at);
    const stored = () => countersign.sql.query('select last_used_at from agent_keys where id = $1', [agent.keyId]);
    t.strictSame(await uses(), [null, null]);

    await agent.send('GET', '/balance');
    t.strictSame(await stored(), [{ last_used_at: null }]);
    const [unused, first] = await uses();
    t.equal(unused, null);

    await countersign.shiftClock(t, '10 minutes');
    // Any change makes the proxy ask about the key again, as it otherwise does every ten seconds.
    await w.withKey();
    await agent.send('GET', '/balance');
    t.equal(Math.floor((Date.parse((await uses())[2]) - Date.parse(first)) / 300_000 + 0.5), 2, 'ten minutes later');
  });

  await t.test('what an agent is said to get for other requests is what the proxy does', async (t) => {
    const upstream = await startUpstream(t);
    const { host } = upstream;
    const CODES = { pass: undefined, ask: 'approval_required', ask_for_host: 'approval_required' };
    const closed = (unlisted) => ({ payments: { unlisted } });
    for (const [name, settings, reads, writes] of [
      ['open', { skills: closed('allow') }, 'pass', 'pass'],
      ['closed by default', { skills: closed(undefined) }, 'pass', 'ask'],
      ['refusing', { skills: closed('refuse') }, 'pass', 'refuse'],
      ['closed to reads', { skills: { payments: { unlisted: 'ask', safe_methods: [] } } }, 'ask', 'ask'],
      ['open beside closed', { skills: { open: { gates: {} }, ...closed('ask') } }, 'pass', 'ask'],
      ['not given, but reached', { skills: closed('ask'), agent: { skills: [], hosts: [host] } }, 'pass', 'ask'],
      ['a wildcard', { skills: {}, agent: { hosts: [host.replace('localhost', '*')] } }, 'pass', 'ask_for_host'],
      ['a new host', { skills: {}, agent: { hosts: [host], approve_new_hosts: true } }, 'ask_for_host', 'ask_for_host'],
    ]) {
      await t.test(name, async (t) => {
        const w = await countersign.workspace(t, { upstream, ...settings });
        t.match((await w.admin.get('/v1/agents/billing')).other_traffic, { length: 1, 0: { reads, writes } });
        const agent = await w.withKey();
        t.strictSame(
          [(await agent.send('GET', '/other')).code, (await agent.post('/other', {})).code],
          [reads, writes].map((each) => (each in CODES ? CODES[each] : 'operation_not_allowed')),
        );
      });
    }
  });
});
