/** Charts the matching requests, and the money that they sent, over the whole range. */
import { type ReactNode, useState } from 'react';
import { Link } from 'react-router';
import { withQuery } from '../api/client.js';
import type { Money } from '../api/wire.js';
import { Card } from '../components/page.js';
import { Table } from '../components/table.js';
import { actOf, capitalised } from '../components/wording.js';
import { type Bar, Bars, heightOf } from './bars.js';
import { type Filters, isTime } from './filters.js';
import { daysInWords, figure, type Sum, type Totals } from './words.js';

type Sent = Sum['money'][number];

const COMPACT = { notation: 'compact', maximumSignificantDigits: 3 } as const;

const busiest = (bars: Bar[]): string => daysInWords(bars.reduce((a, b) => (heightOf(b) > heightOf(a) ? b : a)));
const nameOf = ({ requires, currency }: Sent): string => `${capitalised(actOf({ requires }))} in ${currency}`;
const withAct = ({ requires, display }: Sent): string => `${capitalised(actOf({ requires }))} ${display}`;
const wholeUnits = ({ amount, minor_units }: Money): number => amount / 10 ** minor_units;

interface Props {
  totals: Totals;
  filters: Filters;
}

export function Charts({ totals, filters }: Props): ReactNode {
  const { total, step } = totals;
  const [hovered, onHover] = useState<string>();
  const [chosen, choose] = useState<string>();
  if (total.person + total.policy === 0) return null;

  const periods = totals.periods.toReversed();
  const pointedAt = periods.find(({ from }) => from === hovered);
  const shown = pointedAt ?? total;
  const range = daysInWords(totals);

  const requests = periods.map(({ from, to, person, policy }) => ({
    from,
    to,
    parts: { 'by-policy': policy, 'by-person': person },
  }));
  const sent = total.money.find((each) => nameOf(each) === chosen) ?? total.money[0];
  const sentIn = ({ money }: Sum): Sent | undefined => sent && money.find((each) => nameOf(each) === nameOf(sent));
  const amounts = periods.map((period) => {
    const money = sentIn(period);
    return { from: period.from, to: period.to, parts: { spent: money ? wholeUnits(money) : 0 } };
  });

  return (
    <Card title={`By ${step}`} lead={`${daysInWords(pointedAt ?? totals)} (UTC)`}>
      <div className="panes">
        <div className="chart">
          <h3 className="muted">Requests</h3>
          <p className="headline">{figure(shown.person + shown.policy)}</p>
          <p className="legend small">
            <span className="by-person">{figure(shown.person)} by a person</span>
            <span className="by-policy">{figure(shown.policy)} by a policy</span>
          </p>
          <Bars
            label={`Requests by ${step}, ${range}. The most were on ${busiest(requests)}.`}
            bars={requests}
            format={(value) => value.toLocaleString('en', COMPACT)}
            {...{ hovered, onHover }}
          />
        </div>
        {sent && (
          <div className="chart">
            <h3 className="muted">Money sent: {nameOf(sent)}</h3>
            <p className="headline">{sentIn(shown)?.display ?? 'None'}</p>
            <div className="row small" role="group" aria-label="Act and currency">
              {total.money.length > 1 &&
                total.money.map((each) => (
                  <button
                    key={nameOf(each)}
                    type="button"
                    className="choice"
                    aria-pressed={each === sent}
                    onClick={() => choose(nameOf(each))}
                  >
                    {nameOf(each)}
                  </button>
                ))}
            </div>
            <Bars
              label={`Money sent by ${step}: ${nameOf(sent)}, ${range}. The most was on ${busiest(amounts)}.`}
              bars={amounts}
              format={(value) => value.toLocaleString('en', { ...COMPACT, style: 'currency', currency: sent.currency })}
              {...{ hovered, onHover }}
            />
          </div>
        )}
      </div>
      <Figures totals={totals} filters={filters} />
    </Card>
  );
}

function Figures({ totals, filters }: Props): ReactNode {
  /** A range that starts or ends at a time of day cuts its first or last period short. */
  const endOf = (period: Totals['periods'][number], end: 'from' | 'to'): string =>
    isTime(filters[end]) && period[end] === totals[end] ? filters[end] : period[end];
  return (
    <details>
      <summary>Show as a table</summary>
      <Table
        label={`Requests by ${totals.step}`}
        rows={totals.periods.filter(({ person, policy }) => person + policy > 0)}
        keyOf={({ from }) => from}
        figures={['By a person', 'By a policy', 'Money sent']}
        columns={{
          [capitalised(totals.step)]: (period) => (
            <Link to={withQuery('/record', { ...filters, from: endOf(period, 'from'), to: endOf(period, 'to') })}>
              {daysInWords(period)}
            </Link>
          ),
          'By a person': ({ person }) => figure(person),
          'By a policy': ({ policy }) => figure(policy),
          'Money sent': ({ money }) => money.map((each) => <div key={nameOf(each)}>{withAct(each)}</div>),
        }}
      />
    </details>
  );
}
