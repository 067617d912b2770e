/** grpcurl and grpc-js, set up by nothing but the variables that `run` and the injector give them. */
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import protobuf from 'protobufjs';
import t from 'tap';
import { proxyVariables, TRUST_FILES, trustVariables } from '#src/config/client-variables.js';
import { startCountersign } from '../support/countersign.js';
import { answerNames } from '../support/dns-table.js';
import { folderWith } from '../support/folders.js';
import { BANK_PROTO } from '../support/grpc-skill.js';
import { bankWorkspace, startBank } from '../support/grpc.js';
import { needs } from '../support/needs.js';
import { spawnProgram } from '../support/processes.js';
import { behindRun } from '../support/run.js';

// Go never uses a proxy for localhost.
const name = 'bank.test';
answerNames({ [name]: ['127.0.0.1'] });
const installed = needs(
  !spawnSync('grpcurl', ['-version']).error,
  'run .ci/install-downloads, and put .ci/grpcurl/bin on PATH',
);
const countersign = await startCountersign(t);
const folder = folderWith({ 'bank.proto': BANK_PROTO, [TRUST_FILES.bundle]: countersign.ca });
const AGENT = fileURLToPath(new URL('clients/pay-by-grpc.js', import.meta.url));
const SENTENCE = /Not sent: this charge of £42\.00 needs a person's approval/;

/** As much of server reflection as it takes to list the services. */
function addReflection(server) {
  const Answer = protobuf
    .parse(
      'syntax = "proto3"; message A { L list = 6; } message L { repeated S all = 1; } message S { string name = 1; }',
    )
    .root.lookupType('A');
  const method = {
    path: '/grpc.reflection.v1.ServerReflection/ServerReflectionInfo',
    requestStream: true,
    responseStream: true,
    requestDeserialize: (bytes) => bytes,
    responseSerialize: (answer) => Answer.encode(answer).finish(),
  };
  const info = (call) =>
    call.on('data', () => call.write({ list: { all: [{ name: 'bank.v1.Bank' }] } })).on('end', () => call.end());
  server.addService({ info: method }, { info });
}

const approveAll = async (w) => w.approve({ approvalIds: (await w.admin.list('/v1/approvals')).map(({ id }) => id) });

for (const tls of [true, false]) {
  await t.test(
    `grpcurl makes every kind of call at a closed skill, ${tls ? 'with' : 'without'} TLS`,
    installed,
    async (t) => {
      const bank = await startBank(t, { tls, name, more: addReflection });
      const allow = ['Watch', 'Import', 'Chat'].map((method) => `POST /bank.v1.Bank/${method}`);
      const w = await bankWorkspace(t, countersign, bank, { unlisted: 'ask', allow });
      const proxy = countersign.proxy.replace('//', `//agent:${(await w.withKey()).credential}@`);
      const env = { HOME: folderWith(), ...proxyVariables(proxy), ...trustVariables(folder) };
      const grpcurl = async (...args) => {
        const { stdout, stderr } = await spawnProgram(t, 'grpcurl', [...(tls ? [] : ['-plaintext']), ...args], {
          env,
          cwd: folder,
        }).exited;
        return stdout + stderr;
      };
      const call = (method, data) =>
        grpcurl('-v', '-proto', 'bank.proto', '-d', data, bank.host, `bank.v1.Bank/${method}`);

      t.equal(await grpcurl(bank.host, 'list'), 'bank.v1.Bank');
      t.match(await call('Watch', '{}'), /"one".*"two".*x-balance: 7/s);
      t.match(await call('Import', '{"payee":"a"} {"payee":"b"}'), /"a,b".*x-balance: 7/s);
      t.match(await call('Chat', '{"payee":"a"} {"payee":"b"}'), /"a".*"b".*x-balance: 7/s);

      // Go writes a map's entries in another order each time.
      const payment = JSON.stringify({ payee: 'Ann', pence: 4200, labels: { a: '1', b: '2', c: '3', d: '4' } });
      const refused = await call('Pay', payment);
      t.match(refused, /Code: PermissionDenied/);
      t.match(refused, SENTENCE);
      await approveAll(w);
      t.match(await call('Pay', payment), /paid Ann/);
      t.equal(bank.received.filter(({ method }) => method === 'Pay').length, 1);
    },
  );
}

await t.test('both clients work inside run, whatever proxy the user had set for gRPC', installed, async (t) => {
  const bank = await startBank(t, { name });
  const w = await bankWorkspace(t, countersign, bank);
  const script = [
    `grpcurl -proto bank.proto -d '{"payee":"Ann","pence":4200}' ${bank.host} bank.v1.Bank/Pay 2>&1`,
    `printf '\\f'`,
    `${process.execPath} ${AGENT} ${join(folder, 'bank.proto')} ${bank.host} Bob`,
  ].join('\n');
  const options = { cwd: folder, env: { grpc_proxy: w.upstream.url } };
  const run = async (flags) =>
    (await behindRun(t, countersign, w, ['sh', '-c', script], { ...options, flags })).stdout.split('\f');

  t.match(await run(['--uncontained']), [SENTENCE, SENTENCE]);
  await approveAll(w);
  t.match(await run([]), [/paid Ann/, /paid Bob/]);
});
