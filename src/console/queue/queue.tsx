/** The queue page: a live list of everything that is waiting for a person, with one approval open beside it. */
import { type ReactNode, useEffect, useRef, useState } from 'react';
import { Link, type To, useLocation, useNavigate, useParams } from 'react-router';
import { withQuery } from '../api/client.js';
import { useMe } from '../api/session.js';
import { Empty, Notice, Page } from '../components/page.js';
import { actOf, counted } from '../components/wording.js';
import { ApprovalPane } from './approval.js';
import { isGrouped, QueueFilters, useQueueFilters } from './filters.js';
import { Group, inGroups, type Selection } from './list.js';
import { Nothing, Pages, Status } from './list-state.js';
import { Setbacks } from './result.js';
import { Shortcuts } from './shortcuts.js';
import { useSteadyList } from './steady-list.js';
import { SelectionBar } from './together.js';
import { ANSWERED, type Approval, type Decision, type Item, TABS } from './words.js';

/** As many as can be answered together. */
const PAGE_SIZE = 100;

export function Queue(): ReactNode {
  const { id: openId } = useParams();
  const { search, state } = useLocation();
  const navigate = useNavigate();
  const { can, workspace } = useMe();
  const [{ grouped, ...filters }] = useQueueFilters();
  const list = useSteadyList(withQuery('/v1/queue', { ...filters, limit: PAGE_SIZE }));
  const { latest, rows = [], closed } = list;
  const [done, setDone] = useState<ReactNode>();
  const [approvedIds, setApprovedIds] = useState<string[]>([]);
  const report = useRef<HTMLDivElement>(null);
  useFocusOnRow(openId);
  // The button that gave the last answer has gone, so unless another approval opens, nothing else has the focus.
  useEffect(() => {
    if (state === 'answered' && !openId) report.current?.focus();
  }, [done, state, openId]);
  const follow = (ids: string[], decision: Decision): void => {
    if (decision === 'approve') setApprovedIds((earlier) => [...earlier, ...ids].slice(-PAGE_SIZE));
  };

  const hasGroups = isGrouped({ grouped, sort: filters.sort });
  const groups = hasGroups ? inGroups(rows) : [rows];
  const isMine = ({ id, kind, asked_role_ids }: Item): boolean =>
    kind === 'approval' &&
    !closed.has(id) &&
    can('approvals:answer') &&
    asked_role_ids.some((role) => workspace.role_ids.includes(role));
  const selection = useSelection(rows.filter(isMine));

  const approvals = groups.flat().filter(({ id, kind }) => kind === 'approval' && (id === openId || !closed.has(id)));
  const place = approvals.findIndex(({ id }) => id === openId);
  const [before, after] = [approvals.slice(0, Math.max(place, 0)), approvals.slice(place + 1)];
  const addressOf = (item?: Item): To => ({ pathname: item ? `/queue/${item.id}` : '/queue', search });

  const moveOn = (approval: Approval, decision: Decision): void => {
    const shown = [...after, ...before].find(isMine);
    const next = shown ?? list.unshown.find(isMine);
    list.close(approval.id, ANSWERED[decision]);
    follow([approval.id], decision);
    // The user may have moved on by themselves while the answer was on its way.
    if (location.pathname !== `/queue/${approval.id}`) return;
    if (!shown && next) list.refresh();
    setDone(
      <>
        You {ANSWERED[decision].toLowerCase()} <Link to={`/approvals/${approval.id}`}>{actOf(approval)}</Link>.
        {next && ' This is the next one.'}
      </>,
    );
    void navigate(addressOf(next), { replace: true, preventScrollReset: true, state: 'answered' });
  };
  const removeAnswered = (ids: string[], decision: Decision): void => {
    list.remove(ids);
    follow(ids, decision);
    setDone(`You ${ANSWERED[decision].toLowerCase()} ${counted(ids.length, 'request')}.`);
    void navigate(addressOf(), { replace: true, state: 'answered' });
  };

  return (
    <Page title="Queue" tabs={TABS}>
      <div className={openId ? 'triage reading' : 'triage'}>
        <QueueFilters groups={latest?.groups} />
        <div className="waiting stack">
          <Status list={list} />
          {latest && rows.length > 0 ? (
            groups.map((group) => (
              <Group
                key={hasGroups ? group[0]!.id : ''}
                {...{ latest, closed, openId, ...selection }}
                rows={group}
                isGroup={hasGroups}
                firstId={approvals[0]?.id}
              />
            ))
          ) : (
            <Nothing list={list} />
          )}
          <Pages next={list.next} />
          <SelectionBar
            selected={groups.flat().filter(({ id }) => selection.selected.has(id))}
            onClear={() => selection.select([...selection.selected], false)}
            onAnswered={removeAnswered}
          />
        </div>
        <div className="beside stack">
          <div className="stack report" role="status" ref={report} tabIndex={-1}>
            {state === 'answered' && done && <Notice tone="neutral">{done}</Notice>}
            <Setbacks ids={approvedIds} />
          </div>
          {openId ? (
            <ApprovalPane
              key={openId}
              id={openId}
              onAnswered={moveOn}
              steps={{
                list: addressOf(),
                previous: before.at(-1) && addressOf(before.at(-1)),
                next: after[0] && addressOf(after[0]),
              }}
            />
          ) : (
            approvals.length > 0 && (
              <Empty title="Choose an approval to read it here">Or tick several, and answer them together.</Empty>
            )
          )}
          <Shortcuts />
        </div>
      </div>
    </Page>
  );
}

function useSelection(mine: Item[]): Selection {
  const [ticked, setTicked] = useState<string[]>([]);
  const selectable = new Set(mine.map(({ id }) => id));
  const selected = new Set(ticked.filter((id) => selectable.has(id)));
  return {
    selectable,
    selected,
    select: (ids, isSelected) => setTicked([...ticked.filter((id) => !ids.includes(id)), ...(isSelected ? ids : [])]),
  };
}

/** Keeps the open approval's row in view, and gives it the focus when the approval is closed. */
function useFocusOnRow(openId: string | undefined): void {
  const last = useRef(openId);
  useEffect(() => {
    const row = document.getElementById(`row-${openId ?? last.current}`);
    if (openId) row?.scrollIntoView({ block: 'nearest' });
    else row?.focus();
    last.current = openId;
  }, [openId]);
}
