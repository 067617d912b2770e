import { readFile } from 'node:fs/promises';
import { Pool } from 'undici';
import { z } from 'zod';
import { type Manifest, unseal } from '../../engine/manifest/manifest.js';
import { Refusal } from '../../engine/refusal.js';
import {
  type Answers,
  answersAnswer,
  type AnswersRequest,
  type CancelRequest,
  PROXY_ROUTES,
  raiseAnswer,
  type Raised,
  type RaiseRequest,
  refreshAnswer,
  type RefreshedTurn,
} from '../../protocol/messages.js';
import { AgentQueues } from '../io/agent-queues.js';

const TIMEOUT_MS = 10_000;

/** The refusals that control decides and the agent should hear. Any other failure means that control is away. */
const relayed = z.object({
  error: z.object({ code: z.enum(['proxy_auth_required', 'too_many_approvals']), message: z.string() }),
});

export function controlUnavailable(cause: unknown): Refusal {
  const message = "Not sent: Countersign's control plane did not answer. It is safe to try again.";
  return new Refusal('control_unavailable', message, {}, { cause });
}

export interface ControlAccess {
  url: string;
  /** The key that proxies share, or where a sidecar finds its ServiceAccount's token, which Kubernetes rotates. */
  shows: { key: string } | { tokenFile: string };
}

interface CallOptions {
  pool?: Pool;
  /** How long control may hold the call before it answers. */
  waitMs?: number;
  signal?: AbortSignal | undefined;
}

/** The proxy's only way to control, also when both run in one process. Each call throws a Refusal or succeeds. */
export class ControlClient {
  readonly #pool: Pool;
  /** A poll keeps its connection busy, and must not keep a trade-in waiting. Each agent's share of requests bounds these. */
  readonly #polls: Pool;
  /** No agent gets all of the pool, or fills the database's queue. Its writes would wait for each other there anyway. */
  readonly #reads = new AgentQueues(4);
  readonly #writes = new AgentQueues(1);
  readonly #prefix: string;
  readonly #shows: ControlAccess['shows'];

  constructor({ url, shows }: ControlAccess) {
    const { origin, pathname } = new URL(url);
    this.#pool = new Pool(origin, { connections: 32 });
    this.#polls = new Pool(origin);
    this.#prefix = pathname.replace(/\/$/, '');
    this.#shows = shows;
  }

  refresh(credential: string, agent: string): Promise<RefreshedTurn> {
    const read = (text: string): RefreshedTurn => refreshAnswer.parse(JSON.parse(text));
    // Nothing limits how many unknown credentials come, so the wait for a turn counts towards the time limit.
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    return this.#reads.run(agent, () => this.#call(PROXY_ROUTES.refresh, { credential }, read, { signal }));
  }

  manifest(root: string): Promise<Manifest> {
    return this.#call(`${PROXY_ROUTES.manifests}/${root}`, undefined, (text) => unseal(root, text));
  }

  raise(request: RaiseRequest, agent: string): Promise<Raised> {
    const read = (text: string): Raised => raiseAnswer.parse(JSON.parse(text));
    return this.#write(agent, () => this.#call(PROXY_ROUTES.approvals, request, read));
  }

  answers(request: AnswersRequest, signal?: AbortSignal): Promise<Answers> {
    const read = (text: string): Answers => answersAnswer.parse(JSON.parse(text));
    return this.#call(PROXY_ROUTES.answers, request, read, { pool: this.#polls, waitMs: request.wait_ms, signal });
  }

  cancel(request: CancelRequest, agent: string): Promise<void> {
    return this.#write(agent, () => this.#call(PROXY_ROUTES.cancellations, request, () => undefined));
  }

  /** Why control cannot be used, if it cannot. It turns down a made-up credential only once it has accepted this proxy. */
  fault(): Promise<string | undefined> {
    return this.refresh('probe', '').then(
      () => undefined,
      ({ cause }: Refusal) => (cause as Error | undefined)?.message,
    );
  }

  async close(): Promise<void> {
    await Promise.all([this.#pool.destroy(), this.#polls.destroy()]);
  }

  /** A write waits for its turn as long as control answers the agent's earlier ones, and fails as soon as it does not. */
  #write<T>(agent: string, call: () => Promise<T>): Promise<T> {
    return this.#writes.run(agent, () =>
      call().catch((refusal: Refusal) => {
        if (refusal.code === 'control_unavailable') this.#writes.rejectWaiting(agent, refusal);
        throw refusal;
      }),
    );
  }

  async #call<T>(
    path: string,
    json: unknown,
    read: (text: string) => T,
    { pool = this.#pool, waitMs = 0, signal }: CallOptions = {},
  ): Promise<T> {
    const timeout = AbortSignal.timeout(TIMEOUT_MS + Math.ceil(waitMs));
    try {
      signal?.throwIfAborted();
      const bearer = 'key' in this.#shows ? this.#shows.key : (await readFile(this.#shows.tokenFile, 'utf8')).trim();
      const { statusCode, body } = await pool.request({
        method: json === undefined ? 'GET' : 'POST',
        path: this.#prefix + path,
        headers: { authorization: `Bearer ${bearer}`, 'content-type': 'application/json' },
        body: json === undefined ? null : JSON.stringify(json),
        signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
      });
      const text = await body.text();
      if (statusCode < 300) return read(text);
      const { data } = relayed.safeParse(statusCode < 500 ? JSON.parse(text) : undefined);
      if (data) throw new Refusal(data.error.code, data.error.message);
      throw new Error(
        statusCode === 401
          ? `control refuses ${'key' in this.#shows ? 'COUNTERSIGN_PROXY_KEY' : 'the token file'}`
          : `control answered ${statusCode}`,
      );
    } catch (error) {
      if (error instanceof Refusal) throw error;
      const isForeign = error instanceof SyntaxError || error instanceof z.ZodError;
      throw controlUnavailable(isForeign ? new Error('COUNTERSIGN_CONTROL_URL does not answer as control') : error);
    }
  }
}
