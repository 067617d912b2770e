/** The proxy's HTTP client for control. */
import { readFile } from 'node:fs/promises';
import { Pool } from 'undici';
import { z } from 'zod';
import { type Manifest, unseal } from '../../engine/manifest/manifest.js';
import { Refusal } from '../../engine/refusal.js';
import { type Settlement, spendAnswer, type SpendBatch, type SpendResult } from '../../protocol/ledger.js';
import { unknownPartOf } from '../../protocol/manifest.js';
import {
  type Answers,
  answersAnswer,
  type AnswersRequest,
  type CancelRequest,
  type Changes,
  CHANGES_POLL_MS,
  changesAnswer,
  type Lease,
  leaseAnswer,
  type LeaseRequest,
  PROXY_ROUTES,
  raiseAnswer,
  type Raised,
  type RaiseRequest,
  refreshAnswer,
  type RefreshedTurn,
  type ReportedLine,
  type SentBefore,
  sentBeforeAnswer,
  type ReturnRequest,
} from '../../protocol/messages.js';
import { describeMismatch, PROTOCOL_HEADER, PROTOCOL_VERSION, versionIn } from '../../protocol/version.js';
import { AgentQueues } from '../io/agent-queues.js';
import { call } from './call.js';

const TIMEOUT_MS = 10_000;
/** Control gives a query ten seconds too. This margin lets it report a slow database before the proxy gives up. */
const LEDGER_GRACE_MS = 2000;

/** The refusals from control that are passed on to the agent. Any other failure counts as control being unreachable. */
const relayed = z.object({
  error: z.object({
    code: z.enum(['proxy_auth_required', 'agent_suspended', 'too_many_approvals']),
    message: z.string(),
  }),
});

export function controlUnavailable(cause: unknown): Refusal {
  const message = "Not sent: Countersign's control plane did not answer. It is safe to try again.";
  return new Refusal('control_unavailable', message, {}, { cause });
}

/** Control answered, but is too old or too new. The proxy's cache may then lack a gate, so it must not fall back on it. */
class Incompatible extends Refusal {
  constructor(cause: string) {
    super('control_unavailable', `Not sent: ${cause}.`, {}, { cause: new Error(cause) });
  }
}

export function isControlAway(error: unknown): boolean {
  return error instanceof Refusal && error.code === 'control_unavailable' && !(error instanceof Incompatible);
}

export interface ControlAccess {
  url: string;
  /** The CA of control's certificate, in place of the public roots. */
  ca?: string | undefined;
  /** The key that proxies share, or where a sidecar finds its ServiceAccount's token, which Kubernetes rotates. */
  auth: { key: string } | { tokenFile: string };
}

interface CallOptions<T> {
  pool?: Pool;
  /** How long control may hold the call before it answers. */
  waitMs?: number;
  signal?: AbortSignal | undefined;
  /** The result to give if control answers that it cannot reach the database. */
  ifDatabaseIsDown?: T;
}

/** Each call throws a Refusal or succeeds. */
export class ControlClient {
  readonly #pool: Pool;
  /** A poll or a spend can keep its connection busy, and must not delay a refresh. Each agent's share of requests bounds these. */
  readonly #slowPool: Pool;
  /** These stop one agent from taking the whole pool. Its writes would wait for each other in the database anyway. */
  readonly #reads = new AgentQueues(4);
  readonly #writes = new AgentQueues(1);
  readonly #prefix: string;
  readonly #auth: ControlAccess['auth'];

  constructor({ url, ca, auth }: ControlAccess) {
    const { origin, pathname } = new URL(url);
    // Stated, so that NODE_TLS_REJECT_UNAUTHORIZED in the environment cannot switch verification off.
    const connect = { ca, rejectUnauthorized: true };
    this.#pool = new Pool(origin, { connect, connections: 32 });
    this.#slowPool = new Pool(origin, { connect });
    this.#prefix = pathname.replace(/\/$/, '');
    this.#auth = auth;
  }

  refresh(credential: string, agent: string): Promise<RefreshedTurn> {
    const read = (text: string): RefreshedTurn => refreshAnswer.parse(JSON.parse(text));
    // Any number of unknown credentials may arrive, so time in the queue counts towards the time limit.
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    return this.#reads.run(agent, () => this.#call(PROXY_ROUTES.refresh, { credential }, read, { signal }));
  }

  async manifest(root: string): Promise<Manifest> {
    const manifest = await this.#call(`${PROXY_ROUTES.manifests}/${root}`, undefined, (text) => unseal(root, text));
    const unknown = unknownPartOf(manifest);
    if (unknown === undefined) return manifest;
    throw new Incompatible(
      `this agent's manifest has a setting that the proxy does not understand (${unknown}). Upgrade the proxy`,
    );
  }

  spend(batch: SpendBatch): Promise<SpendResult[]> {
    const read = (text: string): SpendResult[] => spendAnswer.parse(JSON.parse(text)).results;
    const ifDatabaseIsDown = batch.requests.map((): SpendResult => 'failed');
    return this.#call(PROXY_ROUTES.spend, batch, read, {
      pool: this.#slowPool,
      waitMs: LEDGER_GRACE_MS,
      ifDatabaseIsDown,
    });
  }

  settle(settlements: Settlement[]): Promise<void> {
    return this.#call(PROXY_ROUTES.settle, { settlements }, () => undefined, { pool: this.#slowPool });
  }

  report(lines: ReportedLine[], signal: AbortSignal): Promise<void> {
    return this.#call(PROXY_ROUTES.activity, { lines }, () => undefined, { pool: this.#slowPool, signal });
  }

  changes(cursor: string | null, signal: AbortSignal): Promise<Changes> {
    const read = (text: string): Changes => changesAnswer.parse(JSON.parse(text));
    return this.#call(PROXY_ROUTES.changes, { cursor }, read, {
      pool: this.#slowPool,
      waitMs: CHANGES_POLL_MS,
      signal,
    });
  }

  raise(request: RaiseRequest, agent: string): Promise<Raised> {
    const read = (text: string): Raised => raiseAnswer.parse(JSON.parse(text));
    return this.#write(agent, () => this.#call(PROXY_ROUTES.approvals, request, read));
  }

  answers(request: AnswersRequest, signal?: AbortSignal): Promise<Answers> {
    const read = (text: string): Answers => answersAnswer.parse(JSON.parse(text));
    return this.#call(PROXY_ROUTES.answers, request, read, { pool: this.#slowPool, waitMs: request.wait_ms, signal });
  }

  wasSentBefore(earlier: SentBefore, agent: string): Promise<boolean> {
    const read = (text: string): boolean => sentBeforeAnswer.parse(JSON.parse(text)).sent;
    return this.#reads.run(agent, () => this.#call(PROXY_ROUTES.sentBefore, earlier, read));
  }

  cancel(request: CancelRequest, agent: string): Promise<void> {
    return this.#write(agent, () => this.#call(PROXY_ROUTES.cancellations, request, () => undefined));
  }

  leaseToken(request: LeaseRequest): Promise<Lease | null> {
    return this.#call(PROXY_ROUTES.leaseToken, request, (text) => leaseAnswer.parse(JSON.parse(text)).lease);
  }

  returnToken(request: ReturnRequest): Promise<void> {
    return this.#call(PROXY_ROUTES.returnToken, request, () => undefined);
  }

  /** Why control cannot be used, if it cannot. If it rejects a made-up credential, it has accepted this proxy. */
  fault(): Promise<string | undefined> {
    return this.refresh('probe', '').then(
      () => undefined,
      ({ cause }: Refusal) => (cause as Error | undefined)?.message,
    );
  }

  async close(): Promise<void> {
    await Promise.all([this.#pool.destroy(), this.#slowPool.destroy()]);
  }

  /** Queues an agent's writes. If control fails to answer one, those behind it fail too, instead of timing out in turn. */
  #write<T>(agent: string, write: () => Promise<T>): Promise<T> {
    return this.#writes.run(agent, () =>
      write().catch((refusal: Refusal) => {
        if (refusal.code === 'control_unavailable') this.#writes.rejectWaiting(agent, refusal);
        throw refusal;
      }),
    );
  }

  async #call<T>(
    path: string,
    json: unknown,
    read: (text: string) => T,
    { pool = this.#pool, waitMs = 0, signal, ifDatabaseIsDown }: CallOptions<T> = {},
  ): Promise<T> {
    try {
      const bearer = 'key' in this.#auth ? this.#auth.key : (await readFile(this.#auth.tokenFile, 'utf8')).trim();
      const request = {
        method: json === undefined ? 'GET' : 'POST',
        path: this.#prefix + path,
        headers: {
          authorization: `Bearer ${bearer}`,
          'content-type': 'application/json',
          [PROTOCOL_HEADER]: String(PROTOCOL_VERSION),
        },
        body: json === undefined ? null : JSON.stringify(json),
      };
      const { statusCode, headers, text } = await call(pool, request, TIMEOUT_MS + Math.ceil(waitMs), signal);
      const answer = statusCode < 300 ? { value: read(text) } : undefined;
      const data = !answer && statusCode < 500 ? relayed.safeParse(JSON.parse(text)).data : undefined;
      // Without the header, only a reply that reads as control's is taken for version 1. Anything else could be a gateway's.
      const version = versionIn(headers[PROTOCOL_HEADER]);
      if (version !== PROTOCOL_VERSION && (answer ?? data ?? headers[PROTOCOL_HEADER]))
        throw new Incompatible(describeMismatch({ proxy: PROTOCOL_VERSION, control: version }));
      if (answer) return answer.value;
      if (ifDatabaseIsDown && statusCode === 503 && text.includes('"database_unavailable"')) return ifDatabaseIsDown;
      if (data) throw new Refusal(data.error.code, data.error.message);
      throw new Error(
        statusCode === 401
          ? `control refuses ${'key' in this.#auth ? 'COUNTERSIGN_PROXY_KEY' : 'the token file'}`
          : `control answered ${statusCode}`,
      );
    } catch (error) {
      if (error instanceof Refusal) throw error;
      const isForeign = error instanceof SyntaxError || error instanceof z.ZodError;
      throw controlUnavailable(isForeign ? new Error('COUNTERSIGN_CONTROL_URL does not answer as control') : error);
    }
  }
}
