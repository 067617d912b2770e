/** Shows the loading, error and paging states of data from the API. */
import type { ReactNode } from 'react';
import type { Loading, Paged } from '../api/hooks.js';
import { BadFilters, badFiltersIn } from './bad-filters.js';
import { Notice } from './page.js';

/** Renders the data, or says why there is none. If a refresh fails, it warns that the data may be out of date. */
export function Loaded<Data>({
  from,
  children,
}: {
  from: Loading<Data>;
  children: (data: Data) => ReactNode;
}): ReactNode {
  const { data, error, refetch } = from;
  const badFilters = badFiltersIn(error);
  if (badFilters.length > 0) return <BadFilters names={badFilters} />;
  const isUnreachable = error !== null && (error.status === 0 || error.status >= 500);
  return (
    <>
      {error && (
        <Notice tone="bad" role="alert" title={isUnreachable ? 'Not connected' : 'This cannot be shown'}>
          {error.message} {data !== undefined && 'What is shown here may be out of date. '}
          {isUnreachable && (
            <button type="button" className="link" onClick={() => refetch()}>
              Try again
            </button>
          )}
        </Notice>
      )}
      {data !== undefined ? children(data) : !error && <p className="muted loading">Loading…</p>}
    </>
  );
}

export function More({ of: { more } }: { of: Pick<Paged<unknown>, 'more'> }): ReactNode {
  return (
    more && (
      <button type="button" className="button more" onClick={more}>
        Show more
      </button>
    )
  );
}
