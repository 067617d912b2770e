/** The steps that several kinds of fault share. */
import { setTimeout } from 'node:timers/promises';
import { newCall } from '../calls.js';
import { soon, until } from '../patience.js';

/** Around the 100 ms after which control starts another batch beside a slow one. */
export const aWhile = (chance) => setTimeout(chance.between(30, 400));

/** Kills a process and starts it again. */
export async function restart({ rig, chance }, victim, whileDown) {
  await victim.kill();
  await whileDown?.();
  await aWhile(chance);
  await victim.revive();
  // The proxies' connections would otherwise all stay with the other replica.
  if (rig.controls.includes(victim)) rig.cutOffControl?.();
  return true;
}

/**
 * Stalls a transaction at its commit, as the relay's `stall` does, while `cause` runs. Gives the `line`, unless `cause`
 * ended first, and the promise of that end.
 */
export async function stallDuring({ rig }, cause, when, pattern, options) {
  const cancel = new AbortController();
  const stalled = rig.relay.stall(when, pattern, { ...options, signal: cancel.signal });
  const ended = cause();
  const line = await Promise.race([stalled, ended.then(() => undefined)]);
  cancel.abort();
  return { line, ended };
}

/** What can be done to a stalled line. With `atControl`, it must be a line of the fault's own control. */
export const TREATMENTS = {
  cut: { treat: (line) => line.cut() },
  stall: { treat: (line, { chance }) => aWhile(chance).then(line.resume) },
  /** A COMMIT that the dead control had sent may still arrive, or may not. */
  kill: {
    atControl: true,
    async treat(line, run) {
      // Time for a control that does not wait for its commit to answer.
      await setTimeout(run.chance.between(0, 80));
      await restart(run, run.control, run.chance.pick([line.resume, line.cut]));
    },
  },
  /** Control lives and commits, but no proxy hears its answer. */
  loseAnswer: {
    async treat(line, { rig, chance }) {
      rig.cutOffControl();
      await aWhile(chance).then(line.resume);
    },
  },
};

/** Stalls a commit that `cause` brings about, runs `meanwhile`, and then treats the line. Says whether it came to that. */
export async function atCommit(run, { when, pattern, result, treatment, cause, meanwhile }) {
  const caller = treatment.atControl ? run.control.name : undefined;
  const { line, ended } = await stallDuring(run, cause, when, pattern, { result, caller });
  if (!line) {
    // The proxies may all be calling the other replica. This deals their connections out again.
    if (caller) run.rig.cutOffControl();
    return false;
  }
  await meanwhile?.();
  await treatment.treat(line, run);
  await ended;
  return true;
}

/** What a fault with this treatment needs to itself. */
export const heldFor =
  ({ atControl }) =>
  ({ control }) =>
    atControl ? [control] : [];

/** The connections that wait for the locks of the one at a port, or behind another that does. */
const WAITERS = `with recursive behind as (
    select pid from pg_stat_activity where client_port = $1
    union select w.pid from pg_stat_activity w, behind where behind.pid = any (pg_blocking_pids(w.pid)))
  select client_port as port, query from pg_stat_activity join behind using (pid)`;

/**
 * Resumes a stalled line once a `rival` at the other replica has caught up with it: it waits in a `statement`, or has
 * got by without waiting. Says whether that happened.
 */
export async function resumeOnceMet({ rig: { postgres, relay } }, line, rival, statement) {
  let isOver = false;
  void rival.then(() => (isOver = true));
  const isRival = ({ port, query }) => relay.callerAt(port) !== line.caller && statement.test(query);
  const hasMet = await soon(
    async () => isOver || (await postgres.sql.query(WAITERS, [line.port]).catch(() => [])).some(isRival),
  );
  line.resume();
  return hasMet;
}

/** Raises an approval for a new call, and reads it. Gives undefined if another fault got in the way. */
export async function raised({ chance, sender, proxy, desk }, path) {
  const call = newCall(chance, path);
  const { approvals: [{ id } = {}] = [] } = await sender(proxy, desk.key, call);
  const seen = id && (await desk.read(id));
  return seen && { call, id, seen };
}

/** The same, and approves it. */
export async function granted(run) {
  const asked = await raised(run, '/credits');
  const answer = asked && (await run.desk.answer(asked.id, 'approve', asked));
  return answer?.left === 'approved' ? asked : undefined;
}

/** Sends a call, or else a new one that a policy allows, through every proxy at once. */
export const throughEach = ({ rig, chance, sender }, credential, call) =>
  Promise.all(rig.proxies.map((proxy) => sender(proxy, credential, call ?? newCall(chance, '/single'))));

/** Sends new calls until one goes out. */
export const untilOut = ({ chance, sender, desk }, proxy, credential) =>
  until(`${proxy.name} lets a request of ${credential.agent} out`, async () => {
    const reply = await sender(proxy, credential, newCall(chance, '/single'));
    desk.noteReply(reply);
    return reply.status === 200;
  });
