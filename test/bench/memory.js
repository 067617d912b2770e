/** How much a large transfer adds to the proxy's memory. docs/performance.md gives the method. Needs Linux. */
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { setTimeout } from 'node:timers/promises';
import { agentClient } from '../support/agent.js';
import { startCountersign } from '../support/countersign.js';
import { megabytes, startProcess } from '../support/processes.js';
import { run, tearDown } from '../support/script.js';
import { listenUntilEnd, upstreamAuthority } from '../support/upstream.js';

const TARGET_MB = 50;
const BLOCK = Buffer.alloc(1 << 20, 'x');
const BLOCKS = 1024;
const STALL_MS = 1000;
const PROXY_KEY = 'the-key-of-the-memory-benchmark';

const blocks = (count) => Readable.from(Array.from({ length: count }, () => BLOCK));

/** Reads nothing at first, as a slow peer would, so that a proxy which does not push back is found out. */
async function countBytes(stream) {
  await setTimeout(STALL_MS);
  let bytes = 0;
  for await (const chunk of stream) bytes += chunk.length;
  return bytes;
}

/** Answers with as many bytes as it was sent. */
async function answer(request, response) {
  await pipeline(blocks((await countBytes(request)) / BLOCK.length), response);
}

async function upAndDown(agent, host, isSecure, count) {
  const socket = await agent.tunnel(host, { secure: isSecure });
  const request = http.request({ method: 'PUT', headers: { host }, createConnection: () => socket });
  const [[response]] = await Promise.all([once(request, 'response'), pipeline(blocks(count), request)]);
  assert.equal(await countBytes(response), count * BLOCK.length);
  socket.destroy();
}

try {
  const identity = await upstreamAuthority.issue('localhost');
  const serve = (request, response) => void answer(request, response);
  const ways = [
    { name: 'HTTPS, decrypted', server: https.createServer(identity, serve), key: 'hosts' },
    { name: 'plain HTTP', server: http.createServer(serve), key: 'hosts' },
    { name: 'a tunnel host', server: https.createServer(identity, serve), key: 'tunnel_hosts' },
  ];
  const control = await startCountersign(run, { variables: { COUNTERSIGN_PROXY_KEY: PROXY_KEY } });
  console.log(
    `Node ${process.versions.node}; ${BLOCKS} MiB up, then ${BLOCKS} MiB down; target: under ${TARGET_MB} MB`,
  );

  for (const { name, server, key } of ways) {
    const host = await listenUntilEnd(run, Object.assign(server, { requestTimeout: 0 }));
    const workspace = await control.workspace(run, { upstream: { host }, skills: {}, agent: { [key]: [host] } });
    const { credential } = await workspace.withKey();
    const variables = { COUNTERSIGN_CONTROL_URL: control.control, COUNTERSIGN_PROXY_KEY: PROXY_KEY };
    const { child, urls } = await startProcess(run, 'proxy', control.files.file, variables);
    const agent = agentClient({ proxy: urls.proxy, ca: [control.ca, upstreamAuthority.certificate], credential });
    const isSecure = server instanceof https.Server;

    await upAndDown(agent, host, isSecure, 1);
    // Has the kernel start its high-water mark again from here.
    writeFileSync(`/proc/${child.pid}/clear_refs`, '5');
    const before = megabytes(child.pid, 'VmRSS');
    await upAndDown(agent, host, isSecure, BLOCKS);
    const added = megabytes(child.pid, 'VmHWM') - before;
    console.log(`${name.padEnd(18)} ${before.toFixed(0)} MB before, ${added.toFixed(0)} MB more at the peak`);
    if (added >= TARGET_MB) process.exitCode = 1;
  }
} finally {
  await tearDown();
}
