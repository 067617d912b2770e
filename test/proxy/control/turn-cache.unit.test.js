import { mock } from 'node:test';
import { setImmediate as settled } from 'node:timers/promises';
import { UnsecuredJWT } from 'jose';
import t from 'tap';
import { Refusal } from '#src/engine/refusal.js';
import { controlUnavailable } from '#src/proxy/control/client.js';
import { TurnCache, turnEnded } from '#src/proxy/control/turn-cache.js';

const SECOND = 1000;
const DAY = 86_400 * SECOND;
const AWAY = { code: 'control_unavailable' };
const ENDED = { code: 'proxy_auth_required' };

const tokenOf = (root, lastsMs) =>
  new UnsecuredJWT({ sub: 'turn', root, proof: 'proof', exp: (Date.now() + lastsMs) / SECOND }).encode();

/**
 * A cache in front of a fake control, on mock clocks. A credential with a dot in it is a turn token. Any other is the
 * key of the agent of that name.
 */
function setUp(t) {
  const clock = {
    monotonic: 1000,
    wall: Date.UTC(2030, 0),
    tick(ms) {
      clock.monotonic += ms;
      clock.wall += ms;
    },
  };
  mock.method(performance, 'now', () => clock.monotonic);
  mock.method(Date, 'now', () => clock.wall);
  t.teardown(() => mock.restoreAll());

  const control = {
    version: 1,
    rollsInMs: DAY,
    failure: undefined,
    refreshes: [],
    fetched: [],
    paused: Promise.resolve(),
    /** Holds back the answers to refreshes until the result is called. */
    pause() {
      let resume;
      control.paused = new Promise((resolve) => (resume = resolve));
      return resume;
    },
    async refresh(credential, queue) {
      const { version, failure, rollsInMs } = control;
      const isToken = credential.includes('.');
      control.refreshes.push(queue);
      await control.paused;
      if (failure) throw failure;
      const token = tokenOf(`${isToken ? 'a' : credential}:${version}`, DAY);
      return { id: 'turn', token, expires_at: '', rolls_in_ms: isToken ? null : rollsInMs };
    },
    async manifest(root) {
      const [agent_id, version] = root.split(':');
      control.fetched.push(root);
      return { workspace: 'main', agent_id, version: Number(version) };
    },
  };
  const cache = new TurnCache(control);
  const versionFor = async (credential) => (await cache.current(credential)).manifest.version;
  return { clock, control, cache, versionFor };
}

/** The same, with the key `a` cached at version 1, and control already at version 2. */
async function setUpCached(t) {
  const fixture = setUp(t);
  await fixture.cache.current('a');
  Object.assign(fixture.control, { version: 2, refreshes: [] });
  return fixture;
}

await t.test('a credential is used for 10 seconds without asking control', async (t) => {
  const { clock, control, versionFor } = await setUpCached(t);
  clock.tick(10 * SECOND - 1);
  t.equal(await versionFor('a'), 1);
  t.same(control.refreshes, []);
});

await t.test('after 10 seconds it is refreshed in the background, and no request waits', async (t) => {
  const { clock, control, versionFor } = await setUpCached(t);
  const resume = control.pause();
  clock.tick(10 * SECOND);
  t.same([await versionFor('a'), await versionFor('a')], [1, 1]);
  resume();
  await settled();
  t.equal(await versionFor('a'), 2);
  t.equal(control.refreshes.length, 1);
});

await t.test('after 30 seconds a request waits for the refresh, even if the wall clock was set back', async (t) => {
  const { clock, versionFor } = await setUpCached(t);
  clock.tick(30 * SECOND);
  clock.wall -= DAY;
  t.equal(await versionFor('a'), 2);
});

await t.test('the 30 seconds count from the question, not from a slow answer', async (t) => {
  const { clock, control, versionFor } = setUp(t);
  const resume = control.pause();
  const first = versionFor('a');
  clock.tick(29 * SECOND);
  resume();
  await first;
  control.version = 2;
  clock.tick(SECOND);
  t.equal(await versionFor('a'), 2);
});

await t.test('a key is refreshed as soon as its next turn is due', async (t) => {
  const { clock, control, versionFor } = setUp(t);
  control.rollsInMs = 2 * SECOND;
  await versionFor('a');
  control.version = 2;
  clock.tick(2 * SECOND - 1);
  t.equal(await versionFor('a'), 1);
  clock.tick(1);
  t.equal(await versionFor('a'), 2);
});

await t.test("a refresh queues under the client's address at first, and then under its agent", async (t) => {
  const { clock, control, cache } = setUp(t);
  t.equal((await cache.current('a', '192.0.2.1')).agent, 'main/a');
  clock.tick(30 * SECOND);
  await cache.current('a', '192.0.2.1');
  t.same(control.refreshes, ['192.0.2.1', 'main/a']);
  t.same(control.fetched, ['a:1'], 'an unchanged manifest is fetched once');
});

await t.test('a turn token ends at its own expiry, which neither a refresh nor an outage extends', async (t) => {
  const { clock, control, cache } = setUp(t);
  const token = tokenOf('a:1', 60 * SECOND);
  await cache.current(token);
  clock.tick(59 * SECOND);
  await cache.current(token);
  control.failure = controlUnavailable();
  clock.tick(SECOND);
  await t.rejects(cache.current(token), ENDED);
});

await t.test('setting the wall clock back does not extend a turn token', async (t) => {
  const { clock, control, cache } = setUp(t);
  const token = tokenOf('a:1', 5 * SECOND);
  await cache.current(token);
  clock.monotonic += 5 * SECOND;
  control.failure = controlUnavailable();
  await t.rejects(cache.current(token), AWAY);
});

await t.test(
  'while control is unavailable, a known credential works for a day and an unknown one does not',
  async (t) => {
    const { clock, control, cache, versionFor } = await setUpCached(t);
    control.failure = controlUnavailable();
    await t.rejects(cache.current('b'), AWAY);
    clock.tick(DAY);
    t.equal(await versionFor('a'), 1);
    clock.tick(1);
    await t.rejects(cache.current('a'), AWAY);
  },
);

await t.test('once control is known to be unavailable, no request waits, and it is tried once a second', async (t) => {
  const { clock, control, versionFor } = await setUpCached(t);
  control.failure = controlUnavailable();
  clock.tick(30 * SECOND);
  await versionFor('a');

  control.failure = undefined;
  const resume = control.pause();
  clock.tick(SECOND - 1);
  t.same([await versionFor('a'), control.refreshes.length], [1, 1]);
  clock.tick(1);
  t.same([await versionFor('a'), control.refreshes.length], [1, 2]);
  resume();
  await settled();
  t.equal(await versionFor('a'), 2);
});

await t.test('a credential that control refuses is forgotten, so a later outage cannot revive it', async (t) => {
  const { clock, control, cache, versionFor } = await setUpCached(t);
  control.failure = turnEnded();
  clock.tick(10 * SECOND);
  t.equal(await versionFor('a'), 1, 'the refusal arrives in the background');
  await settled();
  await t.rejects(cache.current('a'), ENDED);
  control.failure = controlUnavailable();
  await t.rejects(cache.current('a'), AWAY);
});

await t.test('only an outage falls back on the cache: any other failure reaches the request', async (t) => {
  const { clock, control, cache } = setUp(t);
  for (const failure of [turnEnded(), new Refusal('overloaded', 'busy'), new Error('a bug')]) {
    control.failure = undefined;
    await cache.current('a');
    control.failure = failure;
    clock.tick(30 * SECOND);
    await t.rejects(cache.current('a'), failure);
  }
});

await t.test('concurrent requests share one refresh, and its failure is not cached', async (t) => {
  const { control, cache, versionFor } = setUp(t);
  control.failure = turnEnded();
  await Promise.all([t.rejects(cache.current('a'), ENDED), t.rejects(cache.current('a'), ENDED)]);
  t.equal(control.refreshes.length, 1);
  control.failure = undefined;
  t.same(await Promise.all(['a', 'a', 'b', 'a'].map(versionFor)), [1, 1, 1, 1]);
  t.equal(control.refreshes.length, 3);
});

await t.test('renewed() never takes a refresh that began before it, and its callers share the next', async (t) => {
  const { control, cache } = setUp(t);
  const earlier = cache.current('a');
  control.version = 2;
  const turns = await Promise.all([earlier, cache.renewed('a'), cache.renewed('a')]);
  t.same(
    turns.map(({ manifest }) => manifest.version),
    [1, 2, 2],
  );
  t.equal(control.refreshes.length, 2);
});

await t.test('renewed() does not fall back on the cache while control is unavailable', async (t) => {
  const { control, cache, versionFor } = await setUpCached(t);
  control.failure = controlUnavailable();
  await t.rejects(cache.renewed('a'), AWAY);
  t.equal(await versionFor('a'), 1);
});

await t.test('expire() affects only the agents that it names, and expireAll() every agent', async (t) => {
  const { clock, control, cache, versionFor } = setUp(t);
  const versions = () => Promise.all(['a', 'b'].map(versionFor));
  await versions();
  control.version = 2;
  cache.expire(['main/a']);
  clock.tick(1);
  t.same(await versions(), [2, 1]);
  control.version = 3;
  t.same(await versions(), [2, 1], 'one refresh is enough');
  cache.expireAll();
  t.same(await versions(), [3, 3]);
});

await t.test('a refresh that began before expire() does not serve a request that came after it', async (t) => {
  const { clock, control, cache, versionFor } = setUp(t);
  const before = versionFor('a');
  control.version = 2;
  cache.expire(['main/a']);
  clock.tick(1);
  t.same(await Promise.all([before, versionFor('a')]), [1, 2]);
});

await t.test('expire() after an outage makes the next request wait for control', async (t) => {
  const { clock, control, cache, versionFor } = await setUpCached(t);
  control.failure = controlUnavailable();
  clock.tick(30 * SECOND);
  await versionFor('a');
  control.failure = undefined;
  cache.expire(['main/a']);
  t.equal(await versionFor('a'), 2);
});

await t.test(
  'whenInUse() waits until the cache has an entry that could serve in an outage, which is for a day',
  async (t) => {
    const { clock, control, cache } = setUp(t);
    const stateOf = (promise) => Promise.race([promise.then(() => 'in use'), settled('idle')]);
    const waiting = cache.whenInUse();
    control.failure = turnEnded();
    await t.rejects(cache.current('a'), ENDED);
    t.equal(await stateOf(waiting), 'idle');

    control.failure = undefined;
    await cache.current('a');
    t.equal(await stateOf(waiting), 'in use');
    clock.tick(DAY - 1);
    t.equal(await stateOf(cache.whenInUse()), 'in use');
    clock.tick(1);
    t.equal(await stateOf(cache.whenInUse()), 'idle');
  },
);

await t.test(
  'an entry that serves through an outage is in use, so a change just after the outage reaches it',
  async (t) => {
    const { clock, control, cache, versionFor } = await setUpCached(t);
    clock.tick(40 * SECOND);
    control.failure = controlUnavailable(new Error('down'));
    t.equal(await versionFor('a'), 1);
    t.equal(await Promise.race([cache.whenInUse().then(() => 'in use'), settled('idle')]), 'in use');

    control.failure = undefined;
    clock.tick(1);
    cache.expire(['main/a']);
    clock.tick(1);
    t.equal(await versionFor('a'), 2);
  },
);
