/** The agents' everyday work, which goes on through every fault. */
import { setTimeout } from 'node:timers/promises';
import { refreshed } from './agents.js';
import { altered, newCall, TRICKS } from './calls.js';
import { chanceOf } from './chance.js';

const AGENTS_IN_A_WORKSPACE = 2;
const POLICY_PATHS = ['/single', '/left', '/right'];

export const atOnce = (count, send) => Promise.all(Array.from({ length: count }, (_, index) => send(index)));

const policyCall = (chance) => newCall(chance, chance.pick(POLICY_PATHS));

/** What an agent does. Each copy of a request goes to a proxy chosen afresh. */
const SCENES = {
  ungated: ({ send }) => send(),

  burst: ({ chance, send }) => atOnce(chance.between(2, 6), () => send(policyCall(chance))),

  tricks: ({ chance, send }) => atOnce(2, () => send(chance.pick(TRICKS)(policyCall(chance)))),

  /** More retries than are allowed, some racing the first try, and then another amount under the same key. */
  async retries({ chance, send }) {
    const call = policyCall(chance);
    const headers = { 'Idempotency-Key': call.values.ref };
    await atOnce(chance.between(1, 3), () => send(call, headers));
    await atOnce(chance.between(1, 3), (index) => send(index === 2 ? altered(call) : call, headers));
  },

  /** Copies race for one grant, twice over: with no idempotency key, with the same one, or with either of two. */
  async grant({ chance, send, answer }) {
    const call = newCall(chance, '/refunds');
    await answer(await send(call));
    if (chance.oneIn(3)) await send(altered(call));
    const keys = chance.between(0, 2);
    const copy = (index) => send(call, keys > 0 ? { 'Idempotency-Key': `${call.values.ref}${index % keys}` } : {});
    await atOnce(3, copy);
    await atOnce(chance.between(1, 2), copy);
  },

  /** Two copies wait for one answer. */
  async held({ chance, send, answer }) {
    const call = newCall(chance, '/refunds');
    const refusal = await send(call);
    if (!refusal.approvals?.length) return;
    const waiting = atOnce(2, () => send(call, { 'Countersign-Wait': '1' }));
    await setTimeout(chance.between(0, 200));
    await Promise.all([answer(refusal), waiting]);
  },

  /** A call that met a full cap a while ago is declined. The cap has been raised since, so only the decline stops it. */
  async declined({ capped, send, answer }) {
    const oldest = capped.shift();
    if (!oldest) return;
    await answer(oldest.refusal, 'decline');
    await send(oldest.call);
  },

  async refresh({ chance, rig, desk }) {
    const [turn] = desk.turns;
    turn.token = ((await refreshed(chance.pick(rig.proxies), turn)) ?? turn).token;
  },
};

const TIMES = { ungated: 1, burst: 8, tricks: 2, retries: 3, grant: 2, held: 1, declined: 1, refresh: 1 };
const MIX = Object.entries(TIMES).flatMap(([name, times]) => Array(times).fill(name));

/** Agents that play scenes until they are stopped. Gives the function that stops them, and waits for every answer. */
export function startTraffic({ seed, rig, desks, sender }) {
  let isStopped = false;

  async function play(desk, name) {
    const capped = [];
    for (let scene = 1; !isStopped; scene++) {
      const chance = chanceOf(seed, `${name} scene ${scene}`);
      const credential = chance.oneIn(4) ? chance.pick(desk.turns) : desk.key;
      await SCENES[chance.pick(MIX)]({
        chance,
        rig,
        desk,
        capped,
        async send(call, headers) {
          const reply = await sender(chance.pick(rig.proxies), credential, call, { headers, isHttp2: chance.oneIn(2) });
          // The key has today's policies, so only its refusals show that a cap is full.
          if (credential === desk.key) desk.noteReply(reply);
          if (reply.reason?.startsWith('over_') && capped.length < 3) capped.push({ call, refusal: reply });
          return reply;
        },
        answer: ({ approvals = [] }, decision = chance.oneIn(8) ? 'decline' : 'approve') =>
          Promise.all(approvals.map(({ id }) => desk.answer(id, decision))),
      });
      await setTimeout(chance.between(20, 200));
    }
  }

  const playing = Promise.all(
    desks.map((desk) => atOnce(AGENTS_IN_A_WORKSPACE, (index) => play(desk, `${desk.name} ${index}`))),
  );
  return () => {
    isStopped = true;
    return playing;
  };
}
