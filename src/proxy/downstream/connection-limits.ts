/** Counts clients' connections and requests, and limits each agent to its share. */
import type { Socket } from 'node:net';
import type { Gauge } from 'prom-client';
import type { Settings } from '../../config/schema.js';
import { Refusal } from '../../engine/refusal.js';
import type { Exchange } from './exchange.js';

export class ConnectionLimits {
  limits: Settings['limits'];
  readonly #gauge: Gauge;
  /** The connections that have not yet presented a valid credential, oldest first. */
  readonly #anonymous = new Set<Socket>();
  /** A connection counts for the first agent that uses it. */
  readonly #owners = new Map<Socket, string>();
  readonly #connections = new Tally();
  readonly #requests = new Tally();

  constructor(limits: Settings['limits'], gauge: Gauge) {
    this.limits = limits;
    this.#gauge = gauge;
  }

  /**
   * Counts a new connection, or returns a refusal. At the limit, the oldest anonymous connection is closed to make
   * room. Otherwise anyone could lock every agent out.
   */
  accept(socket: Socket): Refusal | undefined {
    const { connections } = this.limits;
    if (this.#anonymous.size + this.#owners.size >= connections) {
      const [oldest] = this.#anonymous;
      if (!oldest) return overloaded(`the proxy has the ${connections} connections that limits.connections allows`);
      this.#forget(oldest.destroy());
    }
    this.#anonymous.add(socket);
    this.#gauge.inc();
    socket.once('close', () => this.#forget(socket));
    return undefined;
  }

  /** Counts a connection as this agent's. Throws a Refusal if the agent has its share already. */
  claim(socket: Socket, agent: string): void {
    if (!this.#anonymous.has(socket)) return;
    if (this.#connections.of(agent) >= this.#share) throw this.#pastShare('connections open');
    this.#anonymous.delete(socket);
    this.#owners.set(socket, agent);
    this.#connections.add(agent, 1);
  }

  /**
   * Counts a request against its agent's share, or throws a Refusal. Counting connections is not enough, because each
   * pipelined request takes a connection to upstream.
   */
  beginRequest(exchange: Exchange, agent: string): void {
    exchange.agent = agent;
    try {
      this.claim(exchange.connection, agent);
    } catch (refusal) {
      exchange.closeAfterResponse();
      throw refusal;
    }
    if (this.#requests.of(agent) >= this.#share) throw this.#pastShare('requests under way');
    this.#requests.add(agent, 1);
  }

  /**
   * Call this when the pipeline's work on a counted request has ended. It counts until then even if its client has
   * disconnected. Otherwise an agent could queue work without limit by hanging up.
   */
  endRequest(exchange: Exchange): void {
    exchange.whenOver(() => this.#requests.add(exchange.agent, -1));
  }

  get #share(): number {
    return this.limits.connections_per_agent ?? Math.min(1000, Math.ceil(this.limits.connections / 2));
  }

  #pastShare(what: string): Refusal {
    return overloaded(`this agent has ${this.#share} ${what}, which is all that limits.connections_per_agent allows`);
  }

  #forget(socket: Socket): void {
    const agent = this.#owners.get(socket);
    if (agent !== undefined) this.#connections.add(agent, -1);
    if (this.#owners.delete(socket) || this.#anonymous.delete(socket)) this.#gauge.dec();
  }
}

function overloaded(cause: string): Refusal {
  return new Refusal('overloaded', `Not sent: ${cause}. It is safe to try again when some have closed.`);
}

/** A count for each agent. */
class Tally {
  readonly #counts = new Map<string, number>();

  of(agent: string): number {
    return this.#counts.get(agent) ?? 0;
  }

  add(agent: string, step: 1 | -1): void {
    const count = this.of(agent) + step;
    if (count > 0) this.#counts.set(agent, count);
    else this.#counts.delete(agent);
  }
}
