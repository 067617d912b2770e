/** The sample payments API that the demo's agents call. */
import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { createAuthority, openAuthority } from '../proxy/tls/certificates.js';

export interface PaymentsApi {
  host: string;
  /** The certificate of the CA that issued its TLS certificate. This is not Countersign's CA. */
  ca: string;
  /** Every request that it has received, unmodified. */
  received: { method: string; url: string; body: string }[];
  /** Resets the balance and clears `received`. */
  startAfresh(): void;
}

/** Starts the API. It knows nothing about Countersign, and carries out every request without authentication. */
export async function startPaymentsApi(): Promise<PaymentsApi> {
  const authority = await openAuthority(await createAuthority('Sample payments CA'));
  const received: PaymentsApi['received'] = [];
  let balance = 0;

  const answer = (method: string, url: string, body: string): [number, unknown] => {
    if (method === 'GET' && url === '/balance') return [200, { balance_pence: balance }];
    const isRefund = /^\/charges\/[^/]+\/refunds$/.test(url);
    if (method !== 'POST' || !(isRefund || url === '/charges')) return [404, { error: 'no such operation' }];
    const { amount_pence } = JSON.parse(body) as { amount_pence: number };
    balance += isRefund ? -amount_pence : amount_pence;
    return [201, { id: `${isRefund ? 're' : 'ch'}_${received.length}`, amount_pence }];
  };

  const server = createServer(await authority.issue('localhost'), (request, response) => {
    const { method = '', url = '' } = request;
    text(request)
      .then((body) => {
        received.push({ method, url, body });
        const [status, json] = answer(method, url, body);
        response.writeHead(status, { 'content-type': 'application/json' }).end(`${JSON.stringify(json)}\n`);
      })
      .catch(() => response.writeHead(400).end());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    host: `localhost:${(server.address() as AddressInfo).port}`,
    ca: authority.certificate,
    received,
    startAfresh() {
      balance = received.length = 0;
    },
  };
}
