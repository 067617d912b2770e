/** The queue's search box, filters and order, which are all kept in the URL. */
import { type ReactNode, useEffect, useRef } from 'react';
import { RISKS } from '../components/badge.js';
import { Input, type Option, optionsWith, Select, Tick } from '../components/fields.js';
import { useFilters } from '../components/filters.js';
import { actOf, capitalised } from '../components/wording.js';
import { KINDS, type Listing } from './words.js';

const NAMES = ['q', 'kind', 'agent_id', 'requires', 'risk', 'sort', 'cursor', 'grouped'] as const;
type Filters = Record<(typeof NAMES)[number], string>;
export const NO_FILTERS = { q: '', kind: '', agent_id: '', requires: '', risk: '' };

const TYPING_PAUSE_MS = 300;

/** Any change other than to the cursor goes back to the first page. */
export function useQueueFilters(): [Filters, (changes: Partial<Filters>) => void] {
  const [filters, change] = useFilters(...NAMES);
  return [filters, (changes) => change({ cursor: '', ...changes })];
}

/** Groups would put a large request below a long run of small ones, so that order has none unless they are asked for. */
export function isGrouped({ grouped, sort }: Pick<Filters, 'grouped' | 'sort'>): boolean {
  return grouped === '' ? sort !== 'largest' : grouped !== 'no';
}

export function QueueFilters({ groups = [] }: { groups: Listing['groups'] | undefined }): ReactNode {
  const [filters, change] = useQueueFilters();
  const select = (name: keyof Filters, label: string, options: Option[]): ReactNode => (
    <Select
      name={name}
      label={label}
      value={filters[name]}
      options={optionsWith(filters[name], options, filters[name])}
      onChange={({ target }) => change({ [name]: target.value })}
    />
  );
  const acts = groups.flatMap(({ requires }): Option[] =>
    requires ? [[requires, capitalised(actOf({ requires }))]] : [],
  );
  const agents = groups.flatMap(({ agent_id }): Option[] => (agent_id ? [[agent_id, agent_id]] : []));
  return (
    <search className="queue-filters">
      <Search value={filters.q} onChange={(q) => change({ q })} />
      {select('sort', 'Order', [
        ['', 'Newest'],
        ['oldest', 'Oldest'],
        ['largest', 'Largest'],
      ])}
      {select('kind', 'Kind', [['', 'All'], ...Object.entries(KINDS)])}
      {select('requires', 'Act', [['', 'All'], ...acts])}
      {select('agent_id', 'Agent', [['', 'All'], ...agents])}
      {select('risk', 'Risk', [['', 'All'], ...Object.entries(RISKS).map(([risk, [, word]]): Option => [risk, word])])}
      <Tick
        label="Group"
        checked={isGrouped(filters)}
        onChange={({ target }) => change({ grouped: target.checked ? 'yes' : 'no', cursor: filters.cursor })}
      />
    </search>
  );
}

/** The box keeps its own text while it has the focus, because the URL lags behind the typing. */
function Search({ value, onChange }: { value: string; onChange: (value: string) => void }): ReactNode {
  const box = useRef<HTMLInputElement>(null);
  const pause = useRef(0);
  useEffect(() => {
    if (box.current && document.activeElement !== box.current) box.current.value = value;
  }, [value]);
  const apply = (): void => {
    clearTimeout(pause.current);
    if (box.current && box.current.value !== (new URLSearchParams(location.search).get('q') ?? ''))
      onChange(box.current.value);
  };
  return (
    <Input
      ref={box}
      type="search"
      name="q"
      label="Search"
      placeholder="Payee, amount…"
      maxLength={200}
      autoComplete="off"
      aria-keyshortcuts="/"
      onChange={() => {
        clearTimeout(pause.current);
        pause.current = window.setTimeout(apply, TYPING_PAUSE_MS);
      }}
      onBlur={apply}
      onKeyDown={({ key, currentTarget }) => key === 'Enter' && currentTarget.blur()}
    />
  );
}
