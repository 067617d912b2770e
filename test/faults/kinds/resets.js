/** Upstream or the agent breaks off a gated request. */
import { constants } from 'node:http2';
import { RECORDED, spendOf } from './commits.js';
import { granted, stallDuring, throughEach } from './steps.js';

const { NGHTTP2_CANCEL, NGHTTP2_INTERNAL_ERROR, NGHTTP2_REFUSED_STREAM } = constants;

const fromUpstream = (times, how, version) => ({
  store: 'any',
  times,
  strike: ({ upstream }) => upstream.misanswer(how, version),
});

/** Has `send` start a request, and runs `reset` while its commit is stalled. Says whether it did. */
async function inItsSpend(run, { values }, send, reset) {
  const when = run.chance.pick(['before', 'after']);
  const { line, ended } = await stallDuring(run, send, when, spendOf(values.ref), { result: RECORDED });
  if (!line) return false;
  const wasReset = reset();
  if (wasReset) await ended;
  line.resume();
  return wasReset;
}

/** The same, once upstream has the request and has not answered. */
async function atUpstream({ upstream }, { values }, send, reset) {
  const cancel = new AbortController();
  const hanging = upstream.misanswer('hang', values.ref, cancel.signal);
  const hasArrived = await Promise.race([hanging, send().then(() => false)]);
  cancel.abort();
  return hasArrived && reset();
}

/** The request has a person's grant, and copies follow. One of them may use the grant only if the first never left. */
const fromAgent = (times, reset) => ({
  store: 'any',
  times,
  async strike(run) {
    const { rig, chance, sender, proxy, desk } = run;
    const { call } = (await granted(run)) ?? {};
    if (!call) return false;
    let stream;
    const send = () => sender(proxy, desk.key, call, { isHttp2: true, onStream: (opened) => (stream = opened) });
    const moment = rig.relay && chance.oneIn(2) ? inItsSpend : atUpstream;
    const wasReset = await moment(run, call, send, () => !stream.closed && !stream.destroyed && (reset(stream), true));
    await throughEach(run, desk.key, call);
    return wasReset;
  },
});

export const RESETS = {
  'upstream resets a connection': fromUpstream(15, 'reset', 'HTTP/1.1'),
  'upstream sends half an answer': fromUpstream(15, 'half'),
  'upstream hangs': fromUpstream(8, 'hang'),
  'upstream refuses connections': { store: 'any', times: 10, strike: ({ upstream }) => upstream.refuse() },
  'upstream sends RST_STREAM': fromUpstream(15, 'RST_STREAM', 'HTTP/2'),
  'upstream sends REFUSED_STREAM': fromUpstream(15, 'REFUSED_STREAM', 'HTTP/2'),
  'upstream sends GOAWAY': fromUpstream(15, 'GOAWAY', 'HTTP/2'),
  'the agent sends RST_STREAM': fromAgent(10, (stream) => stream.close(NGHTTP2_CANCEL)),
  'the agent sends REFUSED_STREAM': fromAgent(10, (stream) => stream.close(NGHTTP2_REFUSED_STREAM)),
  'the agent sends GOAWAY': fromAgent(10, ({ session }) => session.destroy(NGHTTP2_INTERNAL_ERROR)),
};
