/** The filter bar on the record page. */
import { type ReactNode, useEffect, useState } from 'react';
import { useAll } from '../api/hooks.js';
import { Input, optionsWith, Select, Tick } from '../components/fields.js';
import { RESULTS } from '../components/outcome.js';
import { actOf, capitalised } from '../components/wording.js';

/** The page's query parameters have the same names as the API's. */
export const FILTERS = [
  'agent_id',
  'requires',
  'result',
  'via',
  'policy_id',
  'from',
  'to',
  'disputed',
  'approval_id',
  'request_id',
] as const;
export type Filters = Record<(typeof FILTERS)[number], string>;

/** A link can give `from` or `to` as a time, in place of a day. */
export const isTime = (moment: string): boolean => moment.includes('T');

const NO_FILTERS = Object.fromEntries(FILTERS.map((name) => [name, ''])) as Filters;

interface Props {
  filters: Filters;
  onChange: (changes: Partial<Filters>) => void;
}

interface ListedPolicy {
  id: string;
  name: string;
  effect: string;
  revoked_at: string | null;
}

/** `recordedActs` are those of the matching records. No skill names an unlisted write, or the acts of a removed skill. */
export function FilterBar({ filters, recordedActs, onChange }: Props & { recordedActs: string[] }): ReactNode {
  const agents = useAll<{ id: string }>('/v1/agents').data ?? [];
  const skills = useAll<{ acts: string[] }>('/v1/skills').data ?? [];
  const policies = useAll<ListedPolicy>('/v1/approval-policies').data ?? [];
  const acts = [...skills.flatMap((skill) => skill.acts), ...recordedActs, filters.requires].filter(Boolean).toSorted();

  const select = (name: keyof Filters, label: string, options: [string, string][]): ReactNode => (
    <Select
      {...{ name, label }}
      value={filters[name]}
      options={optionsWith(filters[name], [['', 'All'], ...options], filters[name])}
      onChange={({ target }) => onChange({ [name]: target.value })}
    />
  );
  const only = (filters.request_id && 'request') || (filters.approval_id && 'approval');
  return (
    <div role="search" aria-label="Filters" className="stack tight">
      <div className="record-filters">
        {select(
          'agent_id',
          'Agent',
          agents.map(({ id }) => [id, id]),
        )}
        {select(
          'requires',
          'Act',
          acts.map((requires) => [requires, capitalised(actOf({ requires }))]),
        )}
        {select(
          'result',
          'Result',
          Object.entries(RESULTS).map(([result, { word }]) => [result, word]),
        )}
        {select('via', 'Approved by', [
          ['person', 'A person'],
          ['policy', 'A policy'],
        ])}
        <Day name="from" label="From (UTC)" {...{ filters, onChange }} />
        <Day name="to" label="To (UTC)" {...{ filters, onChange }} />
        {select(
          'policy_id',
          'Policy',
          policies
            .filter(({ effect }) => effect === 'include')
            .map(({ id, name, revoked_at }) => [id, revoked_at ? `${name} (revoked)` : name]),
        )}
        <Tick
          label="Disputed only"
          checked={filters.disputed === 'true'}
          onChange={({ target }) => onChange({ disputed: target.checked ? 'true' : '' })}
        />
      </div>
      {Object.values(filters).some(Boolean) && (
        <div className="row">
          {only && <span className="muted">Only the records of one {only}</span>}
          <button type="button" className="link" onClick={() => onChange(NO_FILTERS)}>
            Clear filters
          </button>
        </div>
      )}
    </div>
  );
}

/** Applies only valid dates, so that typing a year does not send queries for the years 2, 20 and 202. */
function Day({ name, label, filters, onChange }: Props & { name: 'from' | 'to'; label: string }): ReactNode {
  const day = filters[name].slice(0, 10);
  const [typed, setTyped] = useState(day);
  useEffect(() => setTyped(day), [day]);
  return (
    <Input
      {...{ name, label }}
      type="date"
      min="2000-01-01"
      max="2999-12-31"
      value={typed}
      onChange={({ target }) => {
        setTyped(target.value);
        if (target.validity.valid) onChange({ [name]: target.value });
      }}
    />
  );
}
