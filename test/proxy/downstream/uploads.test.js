import { hash, randomBytes } from 'node:crypto';
import t from 'tap';
import { startCountersign } from '../../support/countersign.js';
import { FORM_DATA, formData, labelWith } from '../../support/multipart.js';
import { outcomeOf } from '../../support/outcomes.js';
import { startUpstream } from '../../support/upstream.js';
import { eventually } from '../../support/waiting.js';

const [MEMORY, LARGEST] = [20_000, 500_000];
const limits = { gated_body: MEMORY, gated_upload: LARGEST, gated_uploads_total: 1.5 * LARGEST, drain: '100ms' };
const countersign = await startCountersign(t, { settings: { limits } });
const SCAN = randomBytes(400_000);
const CHUNKED = { 'Transfer-Encoding': 'chunked' };
const upload = {
  requires: 'upload',
  matches: 'POST /scans',
  body: 'multipart',
  binds: ['to', 'scan.name', 'scan.type', 'scan.size', 'scan.sha256'],
  free: ['note'],
};
const scanTo = (to, scan = SCAN, boundary = 'edge') =>
  formData(
    [
      ['scan', scan, 'a.pdf'],
      ['to', to],
    ],
    boundary,
  );

async function scans(t, { isHttp2 = false } = {}) {
  const upstream = await startUpstream(t, { upstreamHttp2: isHttp2 });
  const w = await countersign.workspace(t, { upstream, skills: { api: { unlisted: 'ask', gates: { upload } } } });
  const agent = (await w.withKey()).with({ isHttp2 });
  await w.policy({ requires: 'upload', conditions: [{ field: 'to', op: '=', value: 'ann' }] });
  w.post = (body, headers, options) =>
    agent.post('/scans', body, { headers: { ...FORM_DATA, ...headers }, ...options });
  /** Sends all but the end of an upload, and gives its connection and its reply. */
  w.stall = async () => {
    const [socket, body] = [await agent.tunnel(w.upstream.host), scanTo('ann')];
    return {
      socket,
      reply: w.post(body.subarray(0, 400_000), { 'Content-Length': `${body.length}` }, { socket }).catch(() => 'cut'),
    };
  };
  return w;
}

const onDisk = (bytes) =>
  eventually(`${bytes} bytes are on disk`, async () =>
    (await (await fetch(`${countersign.metrics}/metrics`)).text()).includes(
      `\ncountersign_upload_disk_bytes ${bytes}\n`,
    ),
  );

await t.test('a file past the limit on memory leaves only after a yes, and exactly as it was hashed', async (t) => {
  const w = await scans(t);
  const refusal = await w.post(scanTo('bob'));
  t.has((await w.approvalOf(refusal)).bound, {
    to: 'bob',
    'scan.size': SCAN.length,
    'scan.sha256': hash('sha256', SCAN),
  });
  await w.approve(refusal);
  t.equal((await w.post(scanTo('bob', Buffer.from(SCAN).fill(7, 1000, 1008)))).status, 403);
  const beside = await (await w.withKey()).post('/scans?to=eve', scanTo('ann'), { headers: FORM_DATA });
  t.equal(outcomeOf(beside), 'query_string');
  t.strictSame(w.sent(), []);

  const [retry, byPolicy] = [scanTo('bob', SCAN, 'another'), scanTo('ann')];
  t.equal(outcomeOf(await w.post(retry, { ...labelWith('another'), ...CHUNKED })), 'sent');
  t.equal(outcomeOf(await w.post(byPolicy, { Expect: '100-continue' })), 'sent');
  const [first, second] = w.upstream.received;
  t.ok(first.bytes.equals(retry) && second.bytes.equals(byPolicy));
  t.equal(second.headers['content-length'], `${byPolicy.length}`);
  await onDisk(0);
});

await t.test('a body of unknown length arrives whole on either side of the size that goes to disk', async (t) => {
  const w = await scans(t);
  const bodies = [-1, 0, 1].map((more) => scanTo('ann', SCAN.subarray(0, MEMORY + more - scanTo('ann', '').length)));
  for (const body of bodies) t.equal(outcomeOf(await w.post(body, CHUNKED)), 'sent');
  t.ok(w.upstream.received.every(({ bytes }, index) => bytes.equals(bodies[index])));
});

await t.test('over HTTP/2, an upload is refused or sent as it is over HTTP/1.1', async (t) => {
  const w = await scans(t, { isHttp2: true });
  for (const headers of [{}, CHUNKED]) {
    t.equal((await w.post(scanTo('bob'), headers)).code, 'approval_required');
    t.equal((await w.post(scanTo('ann', Buffer.alloc(LARGEST)), headers)).code, 'body_too_large');
    t.equal(outcomeOf(await w.post(scanTo('ann'), headers)), 'sent');
  }
  t.strictSame(
    w.upstream.received.map(({ bytes }) => bytes.equals(scanTo('ann'))),
    [true, true],
  );
  await onDisk(0);
});

await t.test('a held upload waits on disk, and goes out on the yes', async (t) => {
  const w = await scans(t);
  const body = scanTo('bob');
  const held = w.post(body, { 'Countersign-Wait': '30' });
  const { id } = await eventually('it asks', async () => (await w.admin.list('/v1/approvals'))[0]);
  await onDisk(body.length);
  await w.approve({ approvalIds: [id] });
  t.equal(outcomeOf(await held), 'sent');
  t.ok(w.upstream.received[0].bytes.equals(body));
  await onDisk(0);
});

await t.test(
  'an upload that is too large, has too much text or is malformed is refused, and leaves no file',
  async (t) => {
    const w = await scans(t);
    for (const headers of [{}, CHUNKED]) {
      t.match((await w.post(scanTo('ann', Buffer.alloc(LARGEST)), headers)).text, 'limits.gated_upload');
      t.match(
        (
          await w.post(
            formData([
              ['to', 'ann'],
              ['note', 'x'.repeat(MEMORY)],
            ]),
            headers,
          )
        ).text,
        'apart from its files',
      );
      for (const body of [Buffer.concat([scanTo('ann'), Buffer.from('to=eve')]), scanTo('ann').subarray(0, -4)])
        t.equal(outcomeOf(await w.post(body, headers)), 'malformed_body');
    }
    t.strictSame(w.sent(), []);
    await onDisk(0);
  },
);

await t.test('stalled uploads take only their share of the disk, until their clients leave', async (t) => {
  const [w, other] = [await scans(t), await scans(t)];
  const { socket } = await w.stall();
  await onDisk(400_000);
  const smaller = scanTo('ann', SCAN.subarray(0, 200_000));
  t.match((await w.post(smaller)).text, 'this agent has its whole share of the disk space');
  t.match((await other.post(scanTo('ann'))).text, 'all the large uploads it can');
  t.equal(outcomeOf(await other.post(smaller)), 'sent');
  socket.destroy();
  await onDisk(0);
  t.equal(outcomeOf(await w.post(scanTo('ann'))), 'sent');
});

await t.test('a policy that is revoked during an upload does not approve it', async (t) => {
  const w = await scans(t);
  const { socket, reply } = await w.stall();
  await onDisk(400_000);
  await w.revoke((await w.admin.list('/v1/approval-policies'))[0]);
  socket.write(scanTo('ann').subarray(400_000));
  t.equal((await reply).code, 'approval_required');
  t.strictSame(w.sent(), []);
});

await t.test('a suspension ends an upload, and gives its disk back', async (t) => {
  const w = await scans(t);
  const { reply } = await w.stall();
  await onDisk(400_000);
  await w.admin.post('/v1/agents/billing/suspend', {});
  t.equal((await reply).code, 'agent_suspended');
  await onDisk(0);
});

await t.test('an upload that does not arrive in time is refused', async (t) => {
  countersign.files.settings.limits = { ...limits, gated_upload_time: '50ms' };
  t.teardown(() => void (countersign.files.settings.limits = limits));
  const { reply } = await (await scans(t)).stall();
  t.match((await reply).text, 'limits.gated_upload_time');
  await onDisk(0);
});
