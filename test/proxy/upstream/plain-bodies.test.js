import t from 'tap';
import { startCountersign } from '../../support/countersign.js';

const countersign = await startCountersign(t);
const FORM = 'application/x-www-form-urlencoded';
const send = {
  requires: 'send',
  matches: 'POST /',
  when: { 'header:x-amz-target': 'Queue.Send' },
  body: ['json', 'form'],
  binds: ['to'],
  free: ['note'],
};
const w = await countersign.workspace(t, { skills: { queue: { gates: { send } } } });
await w.policy({ requires: 'send' });
const agent = await w.withKey();

/** What upstream got of a gated request and of its ungated neighbour. */
async function arrivals(label, body) {
  const got = [];
  for (const target of ['Queue.Send', 'Queue.List']) {
    const { status, text } = await agent.post('/', body, {
      headers: { 'Content-Type': label, 'X-Amz-Target': target },
    });
    const { headers, body: arrived } = w.upstream.received.at(-1);
    got.push(status === 200 ? [headers['content-type'], arrived] : text);
  }
  return got;
}

await t.test('a plain body goes out byte for byte, under its own label', async (t) => {
  const json = '{ "to" : "caf\\u00e9\\/", "note": 1.50 }\n';
  for (const sent of [
    ['application/x-amz-json-1.0', json],
    ['application/json; charset=UTF-8', json],
    ['application/vnd.api+json; ext="https://jsonapi.org/ext/atomic"', json],
    ['application/json', `{ "to": "a", "note": "${'x'.repeat(100_000)}" }`],
    [`${FORM}; charset=utf-8`, 'to=a@b.example&note=/a:b,c='],
  ]) {
    t.strictSame(await arrivals(...sent), [sent, sent], sent[0]);
  }
});

await t.test('any other is serialised again, and labelled as what it was read as', async (t) => {
  const json = ['application/json', '{"to":"a"}'];
  for (const [label, body, expected] of [
    ['application/json', '{ "t\\u006f": "a" }', json],
    ['application/json; charset=utf-7', '{ "to": "a" }', json],
    [`application/json; as=${FORM}`, '{ "to": "a" }', json],
    [`${FORM}+json`, '{ "to": "a" }', json],
    ['text/plain', `{ "to": "a" ${' '.repeat(100_000)}}`, json],
    [`${FORM}; charset=ibm037`, 'to=a@b', [FORM, 'to=a%40b']],
    [FORM, 'to=a&note=;to=b', [FORM, 'to=a&note=%3Bto%3Db']],
    [FORM, 'to=a]=b', [FORM, 'to=a%5D%3Db']],
  ]) {
    t.strictSame(await arrivals(label, body), [expected, expected], `${label} ${body.slice(0, 20)}`);
  }
});
