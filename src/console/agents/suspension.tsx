/** The emergency stop: its buttons, and the banner that every page shows while something is suspended. */
import { type ReactNode, useState } from 'react';
import type { suspensionView } from '../../control/suspensions/store.js';
import { api, at } from '../api/client.js';
import { useAll } from '../api/hooks.js';
import { type Me, useMe } from '../api/session.js';
import type { View } from '../api/wire.js';
import { Badge } from '../components/badge.js';
import { Confirm, Confirmation } from '../components/confirm.js';
import { TextArea } from '../components/fields.js';
import { Notice } from '../components/page.js';
import { Time } from '../components/time.js';
import { Lines, Untrusted } from '../components/untrusted.js';

type Suspension = View<typeof suspensionView>;

/** An agent's name, or null for every agent of the workspace. */
type Target = { agentId: string | null };

const maySuspend = ({ can }: Me): boolean => can('approvals:answer') || can('skills:write') || can('turns:open');
const routeOf = (agentId: string | null): string => (agentId === null ? '/v1/workspace' : at`/v1/agents/${agentId}`);

/** Every caller shares one query. Only the banner, which is on every page, keeps it up to date. */
function useSuspensions(live = false): {
  all: Suspension[];
  isKnown: boolean;
  has: (agentId: string | null) => boolean;
} {
  const { data } = useAll<Suspension>('/v1/suspensions', { live });
  const all = data ?? [];
  return { all, isKnown: data !== undefined, has: (agentId) => all.some(({ agent_id }) => agent_id === agentId) };
}

/** Shows nothing if the target is already suspended, or the person may not suspend. */
export function Stop({ agentId, className = 'button danger' }: Target & { className?: string }): ReactNode {
  const [isOpen, setOpen] = useState(false);
  const isSuspended = useSuspensions().has(agentId);
  if (!maySuspend(useMe()) || (isSuspended && !isOpen)) return null;
  return (
    <>
      <button type="button" className={className} aria-haspopup="dialog" onClick={() => setOpen(true)}>
        {agentId === null ? 'Stop all agents' : 'Stop this agent'}
      </button>
      {isOpen && <StopDialog agentId={agentId} onClose={() => setOpen(false)} />}
    </>
  );
}

function StopDialog({ agentId, onClose }: Target & { onClose: () => void }): ReactNode {
  const [reason, setReason] = useState('');
  const name = agentId ?? 'all agents';
  return (
    <Confirmation
      title={`Stop ${name}?`}
      verb={`Stop ${name} now`}
      write={() => api.post(`${routeOf(agentId)}/suspend`, { reason })}
      onClose={onClose}
    >
      <p>
        Every request from {agentId ?? 'any agent of this workspace'} is refused, and open connections are closed.
        Requests in the queue expire, and so do approvals that have not been used.
      </p>
      <p>Only someone who may set policies can resume {agentId === null ? 'them' : 'it'}.</p>
      <TextArea
        name="reason"
        label="Reason (optional)"
        hint="People see this. Agents do not."
        maxLength={2000}
        value={reason}
        onChange={({ target }) => setReason(target.value)}
      />
    </Confirmation>
  );
}

/** Shows nothing unless the target has a suspension of its own, and the person may lift it. */
export function Resume({ agentId, className = 'button' }: Target & { className?: string }): ReactNode {
  const { all, has } = useSuspensions();
  if (!useMe().can('approvals:delegate') || !has(agentId)) return null;
  const name = agentId ?? 'all agents';
  const others = all.flatMap(({ agent_id }) => agent_id ?? []);
  return (
    <Confirm
      className={className}
      label={`Resume ${name}`}
      title={`Resume ${name}?`}
      verb={`Resume ${name} now`}
      tone="primary"
      write={() => api.post(`${routeOf(agentId)}/resume`, {})}
    >
      {agentId !== null && has(null) ? (
        <Notice tone="warning">It will still be stopped, until all agents are resumed.</Notice>
      ) : (
        <p>Requests go out again with the same keys, and policies approve them as before.</p>
      )}
      {agentId === null && others.length > 0 && (
        <Notice tone="warning">These were also stopped by name, and stay stopped: {others.join(', ')}.</Notice>
      )}
    </Confirm>
  );
}

export function AgentState({ agentId }: { agentId: string }): ReactNode {
  const { isKnown, has } = useSuspensions();
  if (!isKnown) return null;
  if (has(agentId)) return <Badge tone="bad">Stopped</Badge>;
  return has(null) ? <Badge tone="bad">Stopped with all agents</Badge> : <Badge>Not stopped</Badge>;
}

export function SuspensionBanner(): ReactNode {
  const { all } = useSuspensions(true);
  if (all.length === 0) return null;
  return (
    <section className="suspensions stack tight" aria-label="Emergency stop">
      {all.map(({ agent_id, reason, by, at: since }) => (
        <Notice
          key={agent_id ?? ''}
          tone="bad"
          role="alert"
          title={agent_id === null ? 'All agents are stopped' : `The agent ${agent_id} is stopped`}
        >
          <div className="spread">
            <p>
              By {by.kind === 'key' && 'the API key '}
              <Untrusted text={by.name} />, on <Time at={since} />.{' '}
              {reason && (
                <>
                  Reason: <Lines text={reason} />
                </>
              )}
            </p>
            <Resume agentId={agent_id} className="button small" />
          </div>
        </Notice>
      ))}
    </section>
  );
}
