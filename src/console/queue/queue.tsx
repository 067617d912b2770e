/** The queue page: a live list of everything that is waiting for a person. */
import { type ReactNode, useState } from 'react';
import { Link } from 'react-router';
import type { queueItemView } from '../../control/queue/sources.js';
import { type Paged, usePaged } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import type { View } from '../api/wire.js';
import { Badge, RiskBadge, VerdictBadge } from '../components/badge.js';
import { Loaded, More } from '../components/loaded.js';
import { Empty, Notice, Page } from '../components/page.js';
import { Time } from '../components/time.js';
import { Untrusted } from '../components/untrusted.js';
import { actOf, capitalised } from '../components/wording.js';
import { TABS } from './words.js';

type Item = View<typeof queueItemView>;

const PAGE_OF = { approval: 'approvals', event: 'decisions', proposal: 'proposals', waiting_gates: 'policies' };
const KIND = { approval: 'Approval', event: 'Spend event', proposal: 'Proposal', waiting_gates: 'Waiting operations' };

export function Queue(): ReactNode {
  const queue = usePaged<Item>('/v1/queue', { live: true, fresh: true });
  return (
    <Page title="Queue" tabs={TABS} narrow>
      {queue.data ? <Waiting queue={queue} items={queue.data} /> : <Loaded from={queue}>{() => null}</Loaded>}
    </Page>
  );
}

/** Rows never move while the user may be clicking: new items wait behind a button, and answered ones stay in place. */
function Waiting({ queue, items }: { queue: Paged<Item>; items: Item[] }): ReactNode {
  const [shown, setShown] = useState(items);
  const current = new Map(items.map((item) => [item.id, item]));
  const notShown = items.filter(({ id }) => !shown.some((each) => each.id === id));
  const older = notShown.filter(({ at }) => at <= (shown.at(-1)?.at ?? ''));
  const arrived = notShown.length - older.length;
  const rows = [...shown, ...older];
  if (older.length > 0 || (shown.length === 0 && arrived > 0)) setShown(shown.length === 0 ? items : rows);

  return (
    <>
      <div className="spread arrivals" role="status">
        {queue.error ? (
          <Badge tone="bad">Not connected: this list may be out of date</Badge>
        ) : (
          <span className="muted">
            {items.length}
            {queue.more && '+'} waiting, updating live
          </span>
        )}
        {arrived > 0 && (
          <button type="button" className="button primary small" onClick={() => setShown(items)}>
            Show {arrived} new
          </button>
        )}
      </div>
      {rows.length > 0 ? (
        <ul className="items">
          {rows.map((item) => (
            <Row key={item.id} item={item} isGone={!current.has(item.id)} />
          ))}
        </ul>
      ) : queue.error ? (
        <Notice tone="bad" role="alert" title="Requests may be waiting">
          {queue.error.message} This page keeps trying.
        </Notice>
      ) : (
        <Empty title="Nothing is waiting">
          A gated request appears here as soon as an agent makes one. To connect an agent, make it a key under{' '}
          <Link to="/agents">Agents and skills</Link>.
        </Empty>
      )}
      <More of={queue} />
    </>
  );
}

function Row({ item, isGone }: { item: Item; isGone: boolean }): ReactNode {
  const { kind, id, subject, detail, money, risk, verdict, at, asked_role_ids } = item;
  const isMine = useMe().workspace.role_ids.some((role) => asked_role_ids.includes(role));
  return (
    <li>
      <Link className={isGone ? 'item gone' : 'item'} to={`/${PAGE_OF[kind]}/${id}`}>
        <strong>
          <Untrusted text={kind === 'approval' ? capitalised(actOf({ requires: subject })) : subject} />
        </strong>
        <span className="amount">{money?.display}</span>
        <span className="muted small">
          {KIND[kind]} · <Untrusted text={detail} />
          <br />
          <Time at={at} />
          {!isMine && ` · for ${asked_role_ids.join(', ')}`}
        </span>
        <span className="state">
          {isGone ? (
            <Badge>Closed</Badge>
          ) : risk ? (
            <RiskBadge risk={risk} />
          ) : (
            verdict && <VerdictBadge verdict={verdict} />
          )}
        </span>
      </Link>
    </li>
  );
}
