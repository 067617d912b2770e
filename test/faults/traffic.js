import { setTimeout } from 'node:timers/promises';
import { chanceOf } from './chance.js';
import { ACTS } from './workspace.js';

const AGENTS = 4;
const POLICY_PATHS = ['/single', '/left', '/right'];

const atOnce = (count, send) => Promise.all(Array.from({ length: count }, (_, index) => send(index)));

/** What an agent does. Each copy of a request goes to a proxy chosen afresh. */
const SCENES = {
  ungated: ({ send }) => send(),

  burst: ({ chance, newCall, send }) => atOnce(chance.between(2, 6), () => send(newCall(chance.pick(POLICY_PATHS)))),

  /** More retries than are allowed, some racing the first try. */
  async retries({ chance, newCall, send }) {
    const call = newCall(chance.pick(POLICY_PATHS));
    const again = () => send(call, { 'Idempotency-Key': call.body.ref });
    await atOnce(chance.between(1, 3), again);
    await atOnce(chance.between(1, 3), again);
  },

  /** Copies race for one grant, twice over: with no idempotency key, with the same one, or with either of two. */
  async grant({ chance, newCall, send, answer }) {
    const call = newCall('/refunds');
    await answer(await send(call));
    const keys = chance.between(0, 2);
    const copy = (index) => send(call, keys > 0 ? { 'Idempotency-Key': `${call.body.ref}-${index % keys}` } : {});
    await atOnce(3, copy);
    await atOnce(2, copy);
  },

  /** Two copies wait for one answer. */
  async held({ chance, newCall, send, answer }) {
    const call = newCall('/refunds');
    const refusal = await send(call);
    if (!refusal.approvalIds) return;
    const waiting = atOnce(2, () => send(call, { 'Countersign-Wait': '2' }));
    await setTimeout(chance.between(0, 400));
    await Promise.all([answer(refusal), waiting]);
  },
};

const MIX = ['ungated', 'burst', 'burst', 'burst', 'burst', 'retries', 'retries', 'grant', 'grant', 'held'];

/** Agents that play scenes until they are stopped. Gives the function that stops them, and waits for every answer. */
export function startTraffic({ seed, rig, operator, sender }) {
  let isStopped = false;

  async function play(name) {
    let calls = 0;
    for (let scene = 1; !isStopped; scene++) {
      const chance = chanceOf(seed, `${name} scene ${scene}`);
      const credential = chance.oneIn(3) ? chance.pick(operator.turns) : { token: operator.key };
      await SCENES[chance.pick(MIX)]({
        chance,
        newCall: (path) => ({
          path,
          body: { ref: `${name}-${++calls}`, payee: `payee ${chance.between(1, 50)}`, cents: chance.between(1, 100) },
        }),
        async send(call, headers) {
          const reply = await sender(chance.pick(rig.proxies), credential, call, headers);
          const asked = reply.json?.error?.approvals?.map(({ requires }) => requires) ?? [];
          // The key has today's policies, so only its refusals show that a cap is full.
          if (!credential.id) for (const act of ACTS) if (asked.includes(act)) operator.noteRefusal(act);
          return reply;
        },
        answer: ({ approvalIds = [] }) => operator.answer(approvalIds, chance.oneIn(8) ? 'decline' : 'approve'),
      });
      await setTimeout(chance.between(10, 100));
    }
  }

  const playing = atOnce(AGENTS, (index) => play(`agent${index + 1}`));
  return () => {
    isStopped = true;
    return playing;
  };
}
