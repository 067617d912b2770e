/** The queue page: a live list of everything that is waiting for a person, with one approval open beside it. */
import { type ReactNode, useEffect, useRef, useState } from 'react';
import { Link, type To, useLocation, useNavigate, useParams } from 'react-router';
import { withQuery } from '../api/client.js';
import { Empty, Notice, Page } from '../components/page.js';
import { actOf, counted, morePeople } from '../components/wording.js';
import { ApprovalPane } from './approval.js';
import { isGrouped, QueueFilters, useQueueFilters } from './filters.js';
import { Group, inGroups, type Selection } from './list.js';
import { Nothing, Pages, Status } from './list-state.js';
import { Setbacks } from './result.js';
import { Shortcuts } from './shortcuts.js';
import { useSteadyList } from './steady-list.js';
import { SelectionBar } from './together.js';
import {
  ANSWERED,
  type Answered,
  type AnsweredTogether,
  type Decision,
  type Item,
  stillNeeded,
  TABS,
} from './words.js';

/** As many as can be answered together. */
const PAGE_SIZE = 100;

export function Queue(): ReactNode {
  const { id: openId } = useParams();
  const { search, state } = useLocation();
  const navigate = useNavigate();
  const [{ grouped, ...filters }] = useQueueFilters();
  const list = useSteadyList(withQuery('/v1/queue', { ...filters, limit: PAGE_SIZE }));
  const { latest, rows = [], closed, liveOf } = list;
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
  const progressOf = (row: Item): Item['progress'] => (closed.has(row.id) ? undefined : liveOf(row).progress);
  const needsMe = (row: Item): boolean => progressOf(row)?.can_answer ?? false;
  // Whoever may approve may also decline.
  const selection = useSelection(rows.filter((row) => progressOf(row)?.can_decline));

  const approvals = groups.flat().filter(({ id, kind }) => kind === 'approval' && (id === openId || !closed.has(id)));
  const place = approvals.findIndex(({ id }) => id === openId);
  const [before, after] = [approvals.slice(0, Math.max(place, 0)), approvals.slice(place + 1)];
  const addressOf = (item?: Item): To => ({ pathname: item ? `/queue/${item.id}` : '/queue', search });

  const moveOn = (approval: Answered, decision: Decision): void => {
    const shown = [...after, ...before].find(needsMe);
    const next = shown ?? list.unshown.find(needsMe);
    const isWaiting = approval.status === 'open';
    if (!isWaiting) list.close(approval.id, ANSWERED[decision]);
    follow([approval.id], decision);
    // The user may have moved on by themselves while the answer was on its way.
    if (location.pathname !== `/queue/${approval.id}`) return;
    if (!shown && next) list.refresh();
    setDone(
      <>
        You {isWaiting ? 'said yes to' : ANSWERED[decision].toLowerCase()}{' '}
        <Link to={`/approvals/${approval.id}`}>{actOf(approval)}</Link>.
        {isWaiting && ` It still needs ${morePeople(stillNeeded(approval))}.`}
        {next && ' This is the next one.'}
      </>,
    );
    void navigate(addressOf(next), { replace: true, preventScrollReset: true, state: 'answered' });
  };
  const removeAnswered = (answered: AnsweredTogether, decision: Decision): void => {
    const ids = answered.map(({ id }) => id);
    const decided = answered.filter(({ status }) => status !== 'open').map(({ id }) => id);
    list.remove(decided);
    selection.select(ids, false);
    follow(ids, decision);
    setDone(answeredInWords(decision, decided.length, ids.length - decided.length));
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
                {...{ latest, closed, liveOf, openId, ...selection }}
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
            selected={groups
              .flat()
              .filter(({ id }) => selection.selected.has(id))
              .map(liveOf)}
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

function answeredInWords(decision: Decision, decided: number, waiting: number): string {
  return [
    decided > 0 && `You ${ANSWERED[decision].toLowerCase()} ${counted(decided, 'request')}.`,
    waiting > 0 &&
      `You said yes to ${counted(waiting, 'request')} that still ${waiting > 1 ? 'need' : 'needs'} someone else.`,
  ]
    .filter(Boolean)
    .join(' ');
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
