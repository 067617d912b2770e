import { createHash, randomBytes } from 'node:crypto';
import https from 'node:https';
import { Readable } from 'node:stream';
import { callbackify } from 'node:util';
import { gzipSync } from 'node:zlib';
import { GetObjectCommand, PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { PublishCommand, SNSClient } from '@aws-sdk/client-sns';
import { getSignedUrl } from '@aws-sdk/s3-request-presigner';
import t from 'tap';
import { verifySignature } from '../../../support/aws-signature.js';
import { startWithCredentials } from '../../../support/credentials.js';
import { FORM_DATA, formData } from '../../../support/multipart.js';
import { listenUntilEnd, upstreamAuthority } from '../../../support/upstream.js';

const KEYS = {
  accessKeyId: 'AKIAOPERATOR',
  secretAccessKey: 'operators/secret+key',
  sessionToken: 'operators/session+token==',
};
const DUMMY = { accessKeyId: 'dummy', secretAccessKey: 'dummy' };
const ZEROS = '0'.repeat(64);
const signedFor = (service) => ({
  Authorization: `AWS4-HMAC-SHA256 Credential=dummy/20200101/eu-west-2/${service}/aws4_request, SignedHeaders=host, Signature=${ZEROS}`,
  'X-Amz-Date': '20200101T000000Z',
});
const sha256 = (data) => createHash('sha256').update(data).digest('hex');
const countersign = await startWithCredentials(t);

/** `checked` has what each request's signature proved, or why it failed. */
async function setUp(t, { secret = Object.values(KEYS).join(':'), skill = { gates: {}, unlisted: 'allow' } } = {}) {
  const checked = [];
  const check = async (request, response) => {
    const { headers, url } = request;
    const result = await verifySignature(request, KEYS).catch((error) => ({ error: error.code }));
    checked.push({ ...result, headers, url });
    if (url === '/mismatch')
      return response.end([...Buffer.from(`a:${KEYS.sessionToken}`)].map((byte) => byte.toString(16)).join(' '));
    response.end(
      url === '/echo'
        ? JSON.stringify(headers)
        : headers['content-type']?.includes('form')
          ? '<R><PublishResult/></R>'
          : '',
    );
  };
  const server = https.createServer(await upstreamAuthority.issue('localhost'), (...given) => void check(...given));
  const host = await listenUntilEnd(t, server);
  const upstream = { host, url: `https://${host}` };
  const held = await countersign.holding(t, { kind: 'aws' }, secret, { upstream, skills: { aws: skill } });

  const httpsAgent = new https.Agent();
  httpsAgent.createConnection = (_options, done) => callbackify(() => held.agent.tunnel())(done);
  const settings = {
    region: 'eu-west-2',
    endpoint: upstream.url,
    credentials: DUMMY,
    maxAttempts: 1,
    requestHandler: { httpsAgent },
  };
  return { ...held, checked, s3: new S3Client({ ...settings, forcePathStyle: true }), sns: new SNSClient(settings) };
}

await t.test("the official clients' requests are signed again, in their own region and service", async (t) => {
  const { s3, sns, checked } = await setUp(t);
  const object = { Bucket: 'b', Key: "a dir/é+(1)*'//x", Metadata: { note: 'two  spaces' } };
  const data = randomBytes(300_000);
  await sns.send(new PublishCommand({ TopicArn: 'arn', Message: 'é & more' }));
  await s3.send(new GetObjectCommand({ ...object, VersionId: 'a b+c/d' }));
  await s3.send(new PutObjectCommand({ ...object, Body: data }));
  await s3.send(new PutObjectCommand({ ...object, Body: Readable.from([data]), ContentLength: data.length }));
  t.match(checked, [
    { region: 'eu-west-2', service: 'sns' },
    { service: 's3', size: 0 },
    { payload: sha256(data) },
    { payload: 'STREAMING-UNSIGNED-PAYLOAD-TRAILER', sha256: sha256(data) },
  ]);
});

await t.test('the signature covers the bytes that go out, after the decision', async (t) => {
  const { w, agent, checked } = await setUp(t, { skill: {} });
  const headers = [
    ...Object.entries(signedFor('sqs')),
    ['X-Amz-Content-Sha256', ZEROS],
    ['X-Amz-Security-Token', 'mine'],
  ];
  const charge = () => agent.post('/charges', '{ "\\u0061ccount": "a", "pence": 1 }', { headers });
  await w.approve(await charge());
  await charge();
  await agent.get('/b/a+b(c)?list-type=2&prefix=a%20b&x=1&x=0&acl', {
    headers: [...Object.entries(signedFor('s3')), ['X-Amz-Meta-A', '1'], ['x-amz-meta-a', 'Ã©']],
  });
  t.match(checked, [{ payload: sha256('{"account":"a","pence":1}') }, { service: 's3' }]);
});

await t.test('a body that was unpacked, or that waited on disk, is signed as it goes out', async (t) => {
  const gates = { put: { requires: 'put', matches: 'POST /b', body: ['form', 'multipart'], binds: [] } };
  const { w, agent, checked } = await setUp(t, { skill: { gates } });
  const [packed, large] = [gzipSync('a=1'), formData([['file', Buffer.alloc(11 * 2 ** 20), 'a']])];
  for (const { body, more } of [
    { body: packed, more: { 'Content-Encoding': 'gzip' } },
    { body: large, more: FORM_DATA },
  ]) {
    const headers = { ...signedFor('s3'), 'X-Amz-Content-Sha256': sha256(body), ...more };
    await w.approve(await agent.post('/b', body, { headers }));
    await agent.post('/b', body, { headers });
  }
  t.match(checked, [{ payload: sha256('a=1') }, { payload: sha256(large), size: large.length }]);
});

await t.test('a request with no body is signed as one, and an upload with no hash streams', async (t) => {
  const { agent, checked } = await setUp(t);
  await agent.send('PUT', '/b/k', {
    body: '',
    headers: { ...signedFor('s3'), 'X-Amz-Content-Sha256': sha256('other') },
  });
  await agent.send('PUT', '/b/k', { body: Buffer.alloc(11 * 2 ** 20), headers: signedFor('s3') });
  t.match(checked, [{ payload: sha256('') }, { payload: 'UNSIGNED-PAYLOAD', size: 11 * 2 ** 20 }]);
});

await t.test('each chunk of a signed stream, and its trailer, is signed again', async (t) => {
  const { agent, checked } = await setUp(t);
  const pieces = [randomBytes(65_536), randomBytes(2 ** 20), randomBytes(7)];
  const chunk = (data) => [`${data.length.toString(16)};chunk-signature=${ZEROS}\r\n`, data, '\r\n'];
  const upload = (mode, end, chunks = pieces.flatMap(chunk)) => {
    const body = Buffer.concat([...chunks, `0;chunk-signature=${ZEROS}\r\n${end}`].map((each) => Buffer.from(each)));
    const headers = {
      ...signedFor('s3'),
      'X-Amz-Content-Sha256': `STREAMING-AWS4-HMAC-SHA256-${mode}`,
      'X-Amz-Decoded-Content-Length': String(Buffer.concat(pieces).length),
      ...(mode.endsWith('TRAILER') && { 'X-Amz-Trailer': 'x-amz-checksum-crc32' }),
    };
    return agent.send('PUT', '/b/k', { body, headers });
  };
  const trailer = (line) => `${line}x-amz-trailer-signature:${ZEROS}\r\n\r\n`;
  await upload('PAYLOAD', '\r\n');
  await upload('PAYLOAD-TRAILER', trailer('x-amz-checksum-crc32:AAAAAA==\r\n'));
  await upload('PAYLOAD-TRAILER', trailer('x-amz-checksum-crc32:AAAAAA==\n\r\n'));
  t.strictSame(
    checked.splice(0).map((each) => each.error ?? each.sha256),
    Array(3).fill(sha256(Buffer.concat(pieces))),
  );

  for (const [reply, message] of [
    [await upload('PAYLOAD-TRAILER', trailer('x-amz-acl:public-read\r\n')), 'its trailer is not a signed checksum'],
    [await upload('PAYLOAD', '\r\n', [`ffffffff;chunk-signature=${ZEROS}\r\n`]), 'a chunk has more than'],
    [await upload('PAYLOAD', '\r\n', [`1;chunk-signature=${ZEROS}\r\nab\r\n`]), 'a chunk is not of its stated size'],
  ])
    t.match(reply.json?.error, { code: 'request_ambiguous', message });
  t.notOk(checked.some(({ error }) => !error));
});

await t.test('a presigned URL never gets our signature', async (t) => {
  const { agent, s3, checked } = await setUp(t);
  const { pathname, search } = new URL(await getSignedUrl(s3, new PutObjectCommand({ Bucket: 'b', Key: 'k' })));
  await agent.send('PUT', pathname + search, { body: 'a' });
  t.match(checked.splice(0), [
    { error: 'InvalidAccessKeyId', url: pathname + search, headers: { authorization: undefined } },
  ]);

  for (const query of [search, '?x-amz-acl=public-read', '?%58-Amz-Copy-Source=/a/b', '?AWSAccessKeyId=a&Signature=b'])
    t.has(await agent.send('PUT', pathname + query, { body: 'a', headers: signedFor('s3') }), {
      reason: 'query_string',
    });
  t.strictSame(checked, []);
});

await t.test('a request that cannot be signed is refused before anything is spent', async (t) => {
  const { w, agent, checked } = await setUp(t, { skill: {} });
  await w.policy();
  const streaming = { 'X-Amz-Content-Sha256': 'STREAMING-UNSIGNED-PAYLOAD-TRAILER' };
  for (const [headers, message] of [
    [{ Authorization: 'AWS dummy:c2ln' }, 'must be signed with Signature Version 4'],
    [{ ...signedFor('sqs'), ...streaming }, 'its x-amz-content-sha256 is'],
    [{ ...signedFor('s3'), ...streaming }, 'a body in chunks cannot be checked'],
  ])
    t.match((await agent.post('/charges', { account: 'a', pence: 1 }, { headers })).json, { message });
  t.strictSame([checked, await w.records()], [[], []]);
});

await t.test('neither the keys nor the signature reach the agent, a row or a log line', async (t) => {
  const { agent } = await setUp(t);
  const { authorization, 'x-amz-security-token': token } = JSON.parse(
    (await agent.get('/echo', { headers: signedFor('sts') })).text,
  );
  t.match([authorization, token], [/Credential=AKIAOPERATOR\/.*Signature=\*{64}$/, /^\*+$/]);
  t.match((await agent.get('/mismatch', { headers: signedFor('s3') })).text, /^61 3a \*+$/);
  const wrong = await setUp(t, { secret: KEYS.secretAccessKey });
  t.match((await wrong.agent.get('/', { headers: signedFor('s3') })).json.message, 'its secret must be KEY_ID:SECRET');
  t.notMatch(await countersign.everythingKept(), /AKIAOPERATOR|operators.{1,3}se/);
});
