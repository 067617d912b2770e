/** Keeps a run's agent key alive, and tells the user about pending approvals, a suspension and the proxy's refusals. */
import { once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import { json } from 'node:stream/consumers';
import { privatePlaceOf } from '../../config/egress.js';
import type { Waiting } from '../../control/agents/runs.js';
import { requestAtHost, requestInWords } from '../../engine/acts.js';
import { splitPattern } from '../../engine/network/hosts.js';
import { INTERNAL_HOST, type Notice } from '../../protocol/messages.js';
import { eachOnce } from '../../sandbox/each-once.js';
import type { Started } from '../../server/local-socket.js';
import { ControlError, postToControl } from '../api/control-api.js';

/** Hold requests overlap, so that one is always open. If this process is killed, control sees that one disconnect. */
const HOLD_EVERY_MS = 1000;
const MAX_NOTICES = 50;
const MAX_PATH_SHOWN = 100;

interface Options {
  learns: boolean;
  /** Receives each host that the proxy refuses. */
  refused: Set<string>;
}

/** Starts keeping the key alive. Returns a function that stops, and revokes the key. */
export function holdKey(run: Started, say: (line: string) => void, { learns, refused }: Options): () => Promise<void> {
  const announcedApprovals = new Set<string>();
  const sayNotice = eachOnce(say, MAX_NOTICES);
  let isOver = false;
  let wasSuspended = false;

  const saySuspension = (suspended = false): void => {
    if (suspended !== wasSuspended) say(suspended ? explainSuspension(run) : `the agent ${run.agent_id} is resumed.`);
    wasSuspended = suspended;
  };

  const call = async (action: 'hold' | 'end'): Promise<void> => {
    const path = `/v1/runs/${run.id}/${action}`;
    const { approvals, suspended } = await postToControl<Waiting>(run.controlUrl, path, run.holder_token);
    // A hold can outlast the run, and its news is then out of date.
    if (isOver && action === 'hold') return;
    saySuspension(suspended);
    for (const approval of approvals.filter(({ id }) => !announcedApprovals.has(id))) {
      announcedApprovals.add(approval.id);
      const what = approval.money ? requestInWords(approval) : requestAtHost(approval, 'this ');
      const which =
        learns && approval.requires === 'unlisted'
          ? ` (${approval.method} ${approval.path.slice(0, MAX_PATH_SHOWN)})`
          : '';
      say(`${what}${which} waits for approval: ${approval.url}`);
    }
  };
  const printNotices = async (): Promise<void> => {
    for (const notice of await noticesOf(run).catch(() => [])) {
      const isForAddress = learns && notice.kind === 'host_not_allowed';
      if (isForAddress && run.ownPorts?.includes(splitPattern(notice.host).port ?? 0)) continue;
      if (notice.kind === 'host_not_allowed' && refused.size < MAX_NOTICES) refused.add(notice.host);
      sayNotice(isForAddress ? explainAddress(notice) : explain(notice, run));
    }
  };
  // Only a revoked key stops the holds. After any other failure, such as a server restart, the next hold tries again.
  const hold = (): void =>
    void call('hold').catch((error: unknown) => {
      if (!wasRevoked(error) || isOver) return;
      stopHolding();
      say("this run's key was revoked, so the proxy refuses its requests.");
    });
  const timers = [hold, () => void printNotices()].map((work) => setInterval(work, HOLD_EVERY_MS));
  const stopHolding = (): void => {
    isOver = true;
    timers.forEach(clearInterval);
  };

  saySuspension(run.suspended);
  hold();
  return async () => {
    stopHolding();
    await call('end').catch((error: Error) => {
      if (!wasRevoked(error)) say(`the key was not revoked, and is left to lapse. ${error.message}`);
    });
    await printNotices();
  };
}

function wasRevoked(error: unknown): boolean {
  return error instanceof ControlError && error.code === 'unauthenticated';
}

async function noticesOf({ proxyUrl, key }: Started): Promise<Notice[]> {
  const request = get(proxyUrl, {
    path: `http://${INTERNAL_HOST}/notices`,
    headers: { host: INTERNAL_HOST, 'proxy-authorization': `Basic ${btoa(`agent:${key}`)}` },
    signal: AbortSignal.timeout(HOLD_EVERY_MS),
  });
  const [answer] = (await once(request, 'response')) as [IncomingMessage];
  return ((await json(answer)) as { items?: Notice[] }).items ?? [];
}

function explainSuspension({ agent_id }: Started): string {
  return `the agent ${agent_id} is suspended, so the proxy refuses all of its requests. The console says who did that and why, and can resume it.`;
}

function explainAddress({ host }: Notice): string {
  return `${host} was refused without asking, since its address is private. To allow that, list ${privatePlaceOf(host)} in egress.allow_private.`;
}

function explain({ kind, host }: Notice, { agent_id }: Started): string {
  if (kind === 'host_not_allowed')
    return `${host} was refused. To allow it, list it in agents.${agent_id}.hosts. --direct ${host} reaches it with no gates.`;
  if (kind === 'not_http')
    return `a client of ${host} did not speak HTTP. To allow another protocol there, unread, list it in agents.${agent_id}.tcp_hosts.`;
  return (
    `a client of ${host} did not accept the proxy's certificate, or hung up on seeing it. Have it trust the file that SSL_CERT_FILE names, ` +
    `or list the host in agents.${agent_id}.tunnel_hosts.`
  );
}
