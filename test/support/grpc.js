import { promisify } from 'node:util';
import grpc from '@grpc/grpc-js';
import { fromJSON } from '@grpc/proto-loader';
import protobuf from 'protobufjs';
import { BANK_PROTO, bankFiles } from './grpc-skill.js';
import { upstreamAuthority } from './upstream.js';

const json = protobuf.parse(BANK_PROTO, { keepCase: true }).root.toJSON();
const definitions = fromJSON(json, { longs: String, enums: String });
const { Bank } = grpc.loadPackageDefinition(definitions).bank.v1;

export function metadataOf(entries = {}) {
  const metadata = new grpc.Metadata();
  for (const [name, value] of Object.entries(entries)) metadata.set(name, value);
  return metadata;
}

/** A real gRPC server that notes each call in `received`. A test may replace any of its `methods`. */
export async function startBank(t, { tls = true, name = 'localhost', more } = {}) {
  const trailers = () => metadataOf({ 'x-balance': '7' });
  const unary = ({ request }, done) => done(null, { text: `paid ${request.payee}` }, trailers());
  const methods = {
    Pay: unary,
    Look: unary,
    Watch(call) {
      for (const text of ['one', 'two']) call.write({ text });
      call.end(trailers());
    },
    Import(call, done) {
      const payees = [];
      call
        .on('data', ({ payee }) => payees.push(payee))
        .on('end', () => done(null, { text: payees.join() }, trailers()));
    },
    Chat(call) {
      call.on('data', ({ payee }) => call.write({ text: payee })).on('end', () => call.end(trailers()));
    },
  };
  const received = [];
  const noting = (method) => (call, done) => {
    received.push({ method, request: call.request, metadata: call.metadata.getMap() });
    methods[method](call, done);
  };

  const server = new grpc.Server();
  server.addService(Bank.service, Object.fromEntries(Object.keys(methods).map((method) => [method, noting(method)])));
  more?.(server);
  const { key, cert } = await upstreamAuthority.issue(name);
  const credentials = tls
    ? grpc.ServerCredentials.createSsl(null, [{ private_key: Buffer.from(key), cert_chain: Buffer.from(cert) }])
    : grpc.ServerCredentials.createInsecure();
  const port = await promisify(server.bindAsync.bind(server))('127.0.0.1:0', credentials);
  t.teardown(() => server.forceShutdown());
  const host = `${name}:${port}`;
  return { host, url: `${tls ? 'https' : 'http'}://${host}`, tls, methods, received, server };
}

/** A workspace whose skill has that server and its .proto file. `create` makes the workspace from its options. */
export async function bankWorkspace(
  t,
  countersign,
  upstream,
  skill = {},
  create = (options) => countersign.workspace(t, options),
) {
  const w = await create({ upstream, skills: { bank: {} } });
  const name = w.skillIds.bank;
  countersign.files.skills[name] = { files: bankFiles({ name, hosts: [upstream.host], ...skill }) };
  await countersign.reload();
  return w;
}

/** grpc-js's client, with the options that it would derive from `https_proxy`. */
export function bankClient(t, { proxy, ca }, { host, tls }, credential, options = {}) {
  const credentials = tls ? grpc.credentials.createSsl(Buffer.from(ca)) : grpc.credentials.createInsecure();
  const client = new Bank(new URL(proxy).host, credentials, {
    'grpc.enable_http_proxy': 0,
    'grpc.http_connect_target': `dns:${host}`,
    ...(credential && { 'grpc.http_connect_creds': `agent:${credential}` }),
    'grpc.default_authority': host,
    ...options,
  });
  t.teardown(() => client.close());

  /** Starts a call of any kind. `ended` gives its status and the texts that came back. */
  function start(method, { request, metadata, ...callOptions } = {}) {
    const { requestStream, responseStream } = Bank.service[method];
    const texts = [];
    const note = (reply) => reply && texts.push(reply.text);
    const args = [...(requestStream ? [] : [request]), metadataOf(metadata), callOptions];
    const call = client[method](...args, ...(responseStream ? [] : [(_, reply) => note(reply)]));
    const drained =
      responseStream && new Promise((resolve) => call.on('data', note).on('end', resolve).on('error', resolve));
    call.ended = new Promise((resolve) => call.on('status', resolve)).then(async ({ code, details, metadata }) => {
      await drained;
      const trailers = metadata.getMap();
      return {
        status: grpc.status[code],
        details,
        trailers,
        texts,
        approvalIds: trailers['countersign-approvals']?.split(', '),
      };
    });
    return call;
  }
  return { start, call: (method, request, more) => start(method, { request, ...more }).ended };
}
