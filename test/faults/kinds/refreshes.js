/** Something goes wrong while a turn token, an agent key's turn or an OAuth credential is being refreshed. */
import { refreshed } from '../agents.js';
import { newCall } from '../calls.js';
import { until } from '../patience.js';
import { atCommit, aWhile, heldFor, restart, throughEach, TREATMENTS, untilOut } from './steps.js';

const { kill, loseAnswer } = TREATMENTS;

/** How each credential is made, what makes a proxy refresh it, and the SQL with which control then finds it valid. */
const TOKEN = {
  make: (desk) => desk.newTurn(),
  refresh: ({ proxy }, token) => refreshed(proxy, token),
  sql: 'from turns t join current_manifests',
};
const KEY = {
  make: (desk) => desk.newKey(),
  refresh: ({ chance, sender, proxy }, key) => sender(proxy, key, newCall(chance, '/single')).then(() => undefined),
  sql: 'insert into turns',
};

/** Half of the time, the credential is ended after control has found it valid. Otherwise it must work afterwards. */
const atRefresh = (times, { make, refresh, sql }, treatment) => ({
  times,
  holds: heldFor(treatment),
  // A jump would end the turn.
  spares: ({ rig }) => [rig.postgres.sql],
  async strike(run) {
    const { desk, chance, proxy } = run;
    const credential = await make(desk);
    const isEnded = chance.oneIn(2);
    let fresh;
    const hasStruck = await atCommit(run, {
      when: 'after',
      pattern: new RegExp(`${sql}.*${credential.id}`, 's'),
      treatment,
      cause: async () => (fresh = await refresh(run, credential)),
      meanwhile: () => isEnded && desk.end(credential),
    });
    if (!hasStruck) return false;
    fresh ??= await refresh(run, credential);
    const replies = await throughEach(run, fresh ?? credential);
    if (!isEnded && !replies.some(({ approvals, status }) => status === 200 || approvals?.length))
      await untilKnown(run, proxy, credential);
    return true;
  },
});

/** A turn keeps the policies that it began with, so being asked for an approval also shows that it works. */
const untilKnown = ({ chance, sender }, proxy, credential) =>
  until(`${credential.id} works after its refresh`, async () => {
    const { status, code } = await sender(proxy, credential, newCall(chance, '/single'));
    return status === 200 || code === 'approval_required';
  });

/** One proxy has used the credential, and `strike` interrupts the next refresh, which is another proxy's. */
const atRotation = (times, alsoHeld, strike) => ({
  times,
  holds: (target) => [target.tokenServer, target.proxy, ...alsoHeld(target)],
  // A jump would end the lease on the refresh token.
  spares: ({ rig, otherProxy }) => [rig.postgres.sql, otherProxy],
  async strike(run) {
    const { tokenServer, desk, chance, sender, otherProxy } = run;
    const [key] = await Promise.all([(desk.delegate ??= desk.newKey('delegate')), tokenServer.startAfresh()]);
    await untilOut(run, otherProxy, key);
    const sendAt = (proxy) => sender(proxy, key, newCall(chance, '/single'));
    return strike(run, key, sendAt).finally(tokenServer.forget);
  },
});

/** The new token is lost with the proxy, as the docs warn. No other proxy may then send the old one. */
async function killProxy(run, _key, sendAt) {
  const { tokenServer, proxy, otherProxy, chance } = run;
  let killed;
  tokenServer.onRotated = () => (killed ??= restart(run, proxy, () => (void sendAt(otherProxy), aWhile(chance))));
  await sendAt(proxy);
  tokenServer.onRotated = undefined;
  return killed ?? false;
}

/** The proxy still has the new token, so both proxies must carry on without a new one from the operator. */
async function killControl(run, key, sendAt) {
  const { proxy, otherProxy, chance } = run;
  const pattern = /update refresh_tokens set sealed/;
  const when = chance.pick(['before', 'after']);
  const meanwhile = () => void sendAt(otherProxy);
  await untilOut(run, proxy, key);
  const strike = () => atCommit(run, { when, pattern, treatment: kill, cause: () => sendAt(proxy), meanwhile });
  await until('a refresh reaches this control', strike);
  for (const each of [proxy, otherProxy]) await untilOut(run, each, key);
  return true;
}

export const REFRESHES = {
  "kill control in a turn token's refresh": atRefresh(3, TOKEN, kill),
  "kill control in a key's refresh": atRefresh(3, KEY, kill),
  "lose the answer to a turn token's refresh": atRefresh(10, TOKEN, loseAnswer),
  "lose the answer to a key's refresh": atRefresh(10, KEY, loseAnswer),
  'kill a proxy in an OAuth refresh': atRotation(4, () => [], killProxy),
  'kill control in an OAuth refresh': atRotation(3, heldFor(kill), killControl),
};
