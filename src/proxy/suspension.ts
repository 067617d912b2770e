/** Refuses a suspended agent's requests, and ends those that are under way. */
import { agentSuspended } from '../engine/refusal.js';
import type { PendingRequest } from './authorize/pending-request.js';
import type { AuthorizeServices } from './authorize/services.js';
import type { Exchange } from './downstream/exchange.js';

/**
 * Throws if the request's agent is suspended. Otherwise it arranges for a later suspension to interrupt the request,
 * wherever that is waiting: for its body, the ledger, a person or upstream.
 */
export function requireNotSuspended({ turns, bodies }: AuthorizeServices, request: PendingRequest): void {
  const { exchange, context, turn } = request;
  if (context.wasInterrupted || turns.isSuspended(turn)) throw agentSuspended();
  exchange.onSuspended ??= () => {
    context.wasInterrupted = true;
    // A dialect reads the body to word the refusal, so its memory must not go to another request.
    bodies.keepForSending(exchange);
    exchange.interrupt();
  };
}

/** Ends the held requests, streams and tunnels of these agents. Returns how many there were. */
export function endExchangesOf(agents: string[], exchanges: Exchange[]): number {
  const suspended = new Set(agents);
  const ending = exchanges.filter(({ agent, onSuspended }) => onSuspended && suspended.has(agent));
  for (const exchange of ending) exchange.onSuspended?.();
  return ending.length;
}
