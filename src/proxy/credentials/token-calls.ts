/** Bounds the calls that fetch a token, and says why one failed in words that hold no secret. */
import type { Network } from '../../egress/network.js';
import { CredentialFault } from './kinds/kind.js';

/** Far longer than a request waits, because giving up on an answer can lose the only refresh token that works. */
const TIMEOUT_MS = 120_000;

/** The response that it gives has arrived whole. */
export function tokenFetchFor(network: Network): typeof fetch {
  let through: typeof fetch | undefined;
  return async (url, init) => {
    // Loaded here, because most proxies never fetch a token, and undici's `fetch` takes 2 MB.
    const { causeOf, dispatcherFor, fetchThrough } = await import('../../egress/own-calls.js');
    through ??= fetchThrough(dispatcherFor(network, { maxResponseSize: 256 * 1024 }));
    try {
      const response = await through(url, { ...init, signal: AbortSignal.timeout(TIMEOUT_MS) });
      const { status, headers, body } = response;
      return new Response(body && (await response.arrayBuffer()), { status, headers: [...headers] });
    } catch (error) {
      throw new CredentialFault(`${new URL(url as string | URL).host} gave no usable answer (${causeOf(error)})`);
    }
  };
}
