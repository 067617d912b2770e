/** Explains the filters in the page's address that the API refused, and offers to clear them. */
import type { ReactNode } from 'react';
import type { ApiError } from '../api/client.js';
import { useFilters } from './filters.js';
import { Notice } from './page.js';
import { Untrusted } from './untrusted.js';
import { inWords } from './wording.js';

/** What to call the filters whose names in the address are not plain words. */
const NAMES: Record<string, string> = {
  q: 'search',
  sort: 'order',
  cursor: 'page to start from',
  requires: 'act',
  via: 'kind of approver',
  from: 'first day',
  to: 'last day',
  disputed: 'answer to “Disputed only”',
  action: 'kind of change',
  subject_id: 'item',
};

/** A page's filters have the same names as the API's parameters, so a refused one can be found in the address. */
export function badFiltersIn(error: ApiError | null): string[] {
  const given = new URLSearchParams(location.search);
  const refused = error?.status === 400 ? error.fields.map(({ field }) => field) : [];
  return [...new Set(refused)].filter((name) => given.has(name));
}

/** `children` say what follows from the list not being shown. */
export function BadFilters({ names, children }: { names: string[]; children?: ReactNode }): ReactNode {
  const [filters, change] = useFilters(...names);
  const [these, them] = names.length > 1 ? ['filters', 'these filters'] : ['a filter', 'this filter'];
  return (
    <Notice tone="warning" role="alert" title={`This link has ${these} that cannot be used`}>
      {names.map((name) => (
        <p key={name}>
          “<Untrusted text={filters[name]!} />” cannot be the {NAMES[name] ?? inWords(name.replace(/_id$/, ''))}.
        </p>
      ))}
      {children}{' '}
      <button
        type="button"
        className="link"
        onClick={() => change(Object.fromEntries(names.map((name) => [name, ''])))}
      >
        Clear {them}
      </button>
    </Notice>
  );
}
