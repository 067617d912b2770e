/** Charts the daily requests and spending on the record page. */
import { type ReactNode, useState } from 'react';
import { Link } from 'react-router';
import type { dailyView } from '../../control/records/daily.js';
import { withQuery } from '../api/client.js';
import { useGet } from '../api/hooks.js';
import type { Money, View } from '../api/wire.js';
import { Loaded } from '../components/loaded.js';
import { Card } from '../components/page.js';
import { Table } from '../components/table.js';
import { type Bar, Bars, heightOf } from './bars.js';
import type { Filters } from './filters.js';

type Daily = View<typeof dailyView>;

const [USUAL_DAYS, MOST_DAYS, DAY_MS] = [30, 366, 86_400_000];
const DAYS = new Intl.DateTimeFormat('en-GB', { dateStyle: 'medium', timeZone: 'UTC' });
const COMPACT = { notation: 'compact', maximumSignificantDigits: 3 } as const;

const dayOf = (day: string): string => DAYS.format(new Date(day));
const count = (requests: number): string => requests.toLocaleString('en');
const busiest = (bars: Bar[]): string => dayOf(bars.reduce((a, b) => (heightOf(b) > heightOf(a) ? b : a)).day);

/** Returns null for filters that the daily totals do not support, since the chart would not match the list. */
function pathFor({ from, to, disputed, approval_id, request_id, ...rest }: Filters): string | null {
  if (disputed || approval_id || request_id || `${from}${to}`.includes('T')) return null;
  const days = from ? Math.floor(((to ? Date.parse(to) : Date.now()) - Date.parse(from)) / DAY_MS) + 1 : USUAL_DAYS;
  return withQuery('/v1/records/daily', { ...rest, to, days: Math.max(1, Math.min(days, MOST_DAYS)) });
}

export function ByDay({ filters }: { filters: Filters }): ReactNode {
  const path = pathFor(filters);
  const daily = useGet<Daily>(path);
  return path && <Loaded from={daily}>{(loaded) => <Charts key={path} daily={loaded} filters={filters} />}</Loaded>;
}

function Charts({ daily: { items, total }, filters }: { daily: Daily; filters: Filters }): ReactNode {
  const [hoveredDay, onHover] = useState<string>();
  const [chosen, choose] = useState<string>();
  const days = items.toReversed();
  const period = DAYS.formatRange(new Date(days[0]!.day), new Date(items[0]!.day));
  const shown = days.find(({ day }) => day === hoveredDay) ?? total;
  const when = hoveredDay ? dayOf(hoveredDay) : period;

  const requests = days.map(({ day, person, policy }) => ({
    day,
    parts: { 'by-policy': policy, 'by-person': person },
  }));
  const spent = total.money.find(({ currency }) => currency === chosen) ?? total.money[0];
  const inCurrency = ({ money }: { money: Money[] }): Money | undefined =>
    money.find(({ currency }) => currency === spent?.currency);
  const spend = days.map((each) => ({ day: each.day, parts: { spent: inCurrency(each)?.amount ?? 0 } }));

  if (total.person + total.policy === 0) return <p className="muted">No such requests in {period}.</p>;
  return (
    <Card title="By day" lead={`${when} (UTC)`}>
      <div className="panes">
        <div className="chart">
          <h3 className="muted">Requests</h3>
          <p className="headline">{count(shown.person + shown.policy)}</p>
          <p className="legend small">
            <span className="by-person">{count(shown.person)} by a person</span>
            <span className="by-policy">{count(shown.policy)} by a policy</span>
          </p>
          <Bars
            label={`Requests by day, ${period}. The most were on ${busiest(requests)}.`}
            bars={requests}
            format={(value) => value.toLocaleString('en', COMPACT)}
            {...{ hoveredDay, onHover }}
          />
        </div>
        {spent && (
          <div className="chart">
            <h3 className="muted">Spend in {spent.currency}</h3>
            <p className="headline">{inCurrency(shown)?.display ?? 'None'}</p>
            <div className="row small" role="group" aria-label="Currency">
              {total.money.length > 1 &&
                total.money.map(({ currency, display }) => (
                  <button
                    key={currency}
                    type="button"
                    className="currency"
                    aria-pressed={currency === spent.currency}
                    onClick={() => choose(currency)}
                  >
                    {display}
                  </button>
                ))}
            </div>
            <Bars
              label={`Spend in ${spent.currency} by day, ${period}. The most was on ${busiest(spend)}.`}
              bars={spend}
              format={(value) =>
                (value / 10 ** spent.minor_units).toLocaleString('en', {
                  ...COMPACT,
                  style: 'currency',
                  currency: spent.currency,
                })
              }
              {...{ hoveredDay, onHover }}
            />
          </div>
        )}
      </div>
      <Figures days={items} filters={filters} />
    </Card>
  );
}

function Figures({ days, filters }: { days: Daily['items']; filters: Filters }): ReactNode {
  return (
    <details>
      <summary>Show as a table</summary>
      <Table
        label="Days with requests"
        rows={days.filter(({ person, policy }) => person + policy > 0)}
        keyOf={({ day }) => day}
        figures={['By a person', 'By a policy', 'Spend']}
        columns={{
          Day: ({ day }) => <Link to={withQuery('/record', { ...filters, from: day, to: day })}>{dayOf(day)}</Link>,
          'By a person': ({ person }) => count(person),
          'By a policy': ({ policy }) => count(policy),
          Spend: ({ money }) => money.map(({ display }) => display).join(' and '),
        }}
      />
    </details>
  );
}
