/**
 * The process that keeps a sandbox's network namespace alive. It binds sockets there and passes them to `countersign
 * run`, which serves them from outside. The agent can neither see nor signal it.
 */
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';

export interface Binding {
  id: number;
  protocol: 'tcp' | 'udp';
  host: string;
  port: number;
}

async function bind({ id, protocol, host, port }: Binding): Promise<void> {
  const socket = protocol === 'udp' ? createSocket('udp4').bind(port, host) : createServer().listen(port, host, 4096);
  await once(socket, 'listening');
  process.send!({ id }, socket, {}, () => socket.close());
}

process.on('message', (binding: Binding) => {
  bind(binding).catch(({ code }: NodeJS.ErrnoException) => process.send!({ id: binding.id, code }));
});
process.send!({ pid: process.pid });
