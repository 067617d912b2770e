/** Shows what a policy would have done with past requests. */
import { Fragment, type ReactNode } from 'react';
import { Link } from 'react-router';
import type { Money } from '../api/wire.js';
import { Badge } from '../components/badge.js';
import { Figure } from '../components/figure.js';
import { Notice } from '../components/page.js';
import { Time } from '../components/time.js';
import { Lines, Untrusted } from '../components/untrusted.js';
import { NamedValue } from '../components/values.js';
import { capitalised, inWords } from '../components/wording.js';
import { type Evidence } from './words.js';

type Item = Evidence['replay']['items'][number];

const ROWS_AT_FIRST = 4;
const ANSWERS = {
  approved: 'A person approved',
  declined: 'A person declined',
  open: 'Not answered yet',
  expired: 'Nobody answered',
};

/** The more specific policy may well approve such a request, so the replay cannot say that a person is asked. */
const isLeftToAnother = ({ reason }: Item): boolean => reason === 'no_policy';

const sumOf = (sums: Money[]): string => sums.map(({ display }) => display).join(' + ');

function toneOf({ replay }: Evidence): 'bad' | 'warning' | 'neutral' {
  if (replay.declined_but_would_approve > 0) return 'bad';
  return replay.declined_and_capped > 0 ? 'warning' : 'neutral';
}

/** Repeats the replay's headline beside a button that saves or turns on, if the policy and a person disagree. */
export function Disagreement({ evidence }: { evidence: Evidence }): ReactNode {
  const tone = toneOf(evidence);
  return (
    tone !== 'neutral' && (
      <Notice tone={tone} title="Before you turn it on">
        {evidence.headline}
      </Notice>
    )
  );
}

/** Shows totals, then the requests. A declined request that the policy could have approved is never collapsed. */
export function Replay({ evidence, rows = ROWS_AT_FIRST }: { evidence: Evidence; rows?: number }): ReactNode {
  const { headline, replay } = evidence;
  const { items, declined_but_would_approve: disagreements } = replay;
  if (items.length === 0) return <p className="muted">{headline} A trial will gather some.</p>;
  const shown = Math.max(rows, disagreements + replay.declined_and_capped);
  return (
    <>
      <Notice tone={toneOf(evidence)} title={headline} role="status" />
      <dl className="tiles">
        <Figure
          label="Declined, yet would go out"
          value={disagreements}
          note={sumOf(replay.declined_but_would_approve_money)}
          tone={disagreements > 0 ? 'bad' : ''}
        />
        <Figure label="Would go out in all" value={replay.would_approve} note={sumOf(replay.would_approve_money)} />
        <Figure
          label={items.some(isLeftToAnother) ? 'Left to a person or another policy' : 'Would still ask a person'}
          value={replay.would_ask}
          note={sumOf(replay.would_ask_money)}
        />
      </dl>
      {replay.ignores_per_turn && (
        <p className="muted small">
          These figures leave out its limit for one run of the agent, which could hide a request that a person declined.
        </p>
      )}
      {shown > 0 && <Rows items={items.slice(0, shown)} />}
      {items.length > shown && (
        <details>
          <summary>{shown > 0 ? `Show ${items.length - shown} more` : 'Show the requests'}</summary>
          <Rows items={items.slice(shown)} />
        </details>
      )}
    </>
  );
}

function Rows({ items }: { items: Item[] }): ReactNode {
  return (
    <ul className="ruled">
      {items.map((item) => (
        <Row key={item.approval_id} item={item} />
      ))}
    </ul>
  );
}

/** A list of texts, such as the recipients, is shown without its brackets. Anything else stays exactly as it was sent. */
function itemsIn(json: string): string[] {
  const items = json.startsWith('["') ? (JSON.parse(json) as unknown[]) : [];
  const areTexts = items.length > 0 && items.every((each) => typeof each === 'string');
  return areTexts ? items.map((each) => JSON.stringify(each)) : [json];
}

function Row({ item }: { item: Item }): ReactNode {
  const { approval_id, requires, money, agent_id, at, bound, labels, status, note, would_auto_approve, why } = item;
  const tone = !would_auto_approve ? 'neutral' : status === 'declined' ? 'bad' : 'info';
  const outcome = isLeftToAnother(item) ? 'Left to another policy' : 'Would still ask';
  return (
    <li className="stack tight">
      <div className="spread">
        {/* Opens in a new tab, so that the user does not lose what they have typed. */}
        <Link className="amount" to={`/approvals/${approval_id}`} target="_blank" rel="opener">
          {money?.display} {inWords(requires).replaceAll('-', ' ')}
        </Link>
        <Badge tone={tone}>{would_auto_approve ? 'Would have gone out' : outcome}</Badge>
      </div>
      <div className="row small policy-values">
        {bound
          .filter(([name]) => Object.hasOwn(labels, name))
          .map(([name, json]) => (
            <span key={name}>
              <span className="muted">
                <Untrusted text={labels[name]!} />
              </span>{' '}
              {itemsIn(json).map((each, index) => (
                <Fragment key={index}>
                  {index > 0 && ', '}
                  <NamedValue names={item.names} field={[name, each]} />
                </Fragment>
              ))}
            </span>
          ))}
      </div>
      <p className="muted small">
        {status === 'declined' ? <strong>{ANSWERS[status]}</strong> : ANSWERS[status]}
        {note && (
          <>
            : <Lines text={note} />
          </>
        )}{' '}
        · {agent_id} · <Time at={at} />
      </p>
      {why && (
        <p className="small">
          <Untrusted text={isLeftToAnother(item) ? `${capitalised(why)}.` : `Asks because ${why}.`} />
        </p>
      )}
    </li>
  );
}
