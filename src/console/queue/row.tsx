/** One item in the queue, with the facts that decide it. */
import type { ReactNode } from 'react';
import { Link, useLocation } from 'react-router';
import { labelIn, payeeWordsOf } from '../../engine/approval-words.js';
import { useMe } from '../api/session.js';
import { Badge, RiskBadge, type Tone, VerdictBadge } from '../components/badge.js';
import { Names } from '../components/people.js';
import { Untrusted } from '../components/untrusted.js';
import { NamedValue } from '../components/values.js';
import { actOf, capitalised, counted } from '../components/wording.js';
import { involvesOthers, WhoseTurn } from './progress.js';
import { actIn, type Item } from './words.js';

const PAGE_OF = {
  event: 'decisions',
  proposal: 'proposals',
  confirmation: 'policies',
  waiting_gates: 'policies',
  suggestion: 'suggestions',
};

type Facts = NonNullable<Item['approval']>;

const ALONE: Record<Facts['approve_alone'][number], string | undefined> = {
  // The row already shows these two.
  whole_host: undefined,
  high_risk: undefined,
  finding: 'Flagged by a spend rule',
  undeclared: 'Undeclared value',
  repeat: 'Repeat',
  like_declined: 'Like one just declined',
  not_compared: 'Not checked for repeats',
  no_amount: 'Amount unreadable',
  not_shown: 'Open it to read it',
};

function ageOf(at: string, now: string): string {
  const minutes = Math.floor((Date.parse(now) - Date.parse(at)) / 60_000);
  if (minutes < 1) return 'just now';
  if (minutes < 60) return `${minutes} min ago`;
  return `${minutes < 2880 ? counted(Math.floor(minutes / 60), 'hour') : counted(Math.floor(minutes / 1440), 'day')} ago`;
}

export function nameOf(item: Item): string {
  return item.approval ? capitalised(actOf({ ...actIn(item), money: null })) : item.subject;
}

interface RowProps {
  item: Item;
  /** The same item now. It changes only what fits in the row's lines, so that the rows below stay put. */
  live: Item;
  /** The server's time, from which the age is counted. */
  now: string;
  /** Why it is no longer waiting, if it is not. */
  closed: string | undefined;
  isOpen: boolean;
  shortcut: string | undefined;
}

export function Row({ item, live, now, closed, isOpen, shortcut }: RowProps): ReactNode {
  const { kind, id, detail, money, risk, verdict, at, asked_role_ids, approval, progress, suggestion } = item;
  const { requested_by = [] } = item;
  const { search } = useLocation();
  const isAsked = useMe().workspace.role_ids.some((role) => asked_role_ids.includes(role));
  return (
    <Link
      id={`row-${id}`}
      className={closed ? 'item gone' : live.progress?.can_answer === false ? 'item theirs' : 'item'}
      to={kind === 'approval' ? { pathname: `/queue/${id}`, search } : `/${PAGE_OF[kind]}/${id}`}
      preventScrollReset={kind === 'approval'}
      aria-current={isOpen || undefined}
      aria-keyshortcuts={shortcut}
    >
      <strong>
        <Untrusted text={nameOf(item)} />
      </strong>
      <span className="amount">{money?.display}</span>
      {approval && <DecidingFields of={approval} />}
      {suggestion && (
        <span className="deciding">
          <span>
            <Untrusted text={suggestion.summary} />
          </span>
          <span className="muted">
            {suggestion.basis} {suggestion.most}
          </span>
        </span>
      )}
      <span className="muted small">
        <Untrusted text={detail} /> · <time dateTime={at}>{ageOf(at, now)}</time>
        {requested_by.length > 0 && (
          <>
            {' '}
            · requested by <Names of={requested_by} />
          </>
        )}
        {!progress && !isAsked && ` · for ${asked_role_ids.join(' or ')}`}
        {progress?.is_escalated && ' · escalated'}
      </span>
      <span className="state">
        {closed ? (
          // A suggestion also leaves the list when its terms change, and its link then leads to the new ones.
          <Badge>{suggestion ? 'Out of date' : closed}</Badge>
        ) : risk ? (
          <RiskBadge risk={risk} />
        ) : (
          verdict && <VerdictBadge verdict={verdict} />
        )}
      </span>
      {progress && involvesOthers(progress) && (
        <span className="row marks turn">
          {!closed && <WhoseTurn of={live.progress!} roles={live.asked_role_ids} />}
        </span>
      )}
      {approval && <Marks of={approval} />}
    </Link>
  );
}

/** Each value is shown whole or not at all. A request that has no fields to show is known by its address. */
export function DecidingFields({ of }: { of: Facts }): ReactNode {
  const { bound, left_out, labels, names, method, path, skill_id } = of;
  const hasAddress = skill_id !== null && (bound.length === 0 || Object.keys(labels).length === 0);
  return (
    <span className="deciding">
      {hasAddress && (
        <code className="value">
          <Untrusted text={`${method} ${path}`} />
        </code>
      )}
      {bound.map(([field, json]) => (
        <span key={field}>
          <span className="muted">
            <Untrusted text={labelIn(labels, field)} />
          </span>{' '}
          <NamedValue names={names} field={[field, json]} />
        </span>
      ))}
      {left_out.length > 0 && (
        <span className="muted">
          Too long for this list: <Untrusted text={left_out.map((field) => labelIn(labels, field)).join(', ')} />
        </span>
      )}
    </span>
  );
}

export function Marks({ of }: { of: Facts }): ReactNode {
  const marks: [Tone, string | false | undefined][] = [
    ...of.approve_alone.map((reason): [Tone, string | undefined] => ['warning', ALONE[reason]]),
    ['info', of.has_new_payee && payeeWordsOf(of)[0]],
  ];
  const shown = marks.filter(([, word]) => word);
  return (
    shown.length > 0 && (
      <span className="row marks">
        {shown.map(([tone, word]) => (
          <Badge key={String(word)} tone={tone}>
            {word}
          </Badge>
        ))}
      </span>
    )
  );
}
