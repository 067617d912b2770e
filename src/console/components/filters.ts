/** A hook that keeps a page's filters in the URL, so that a filtered view can be linked to. */
import { useSearchParams } from 'react-router';

/** Returns the filters and a function that changes them. An empty value means no filter. */
export function useFilters<Name extends string>(
  ...names: Name[]
): [Record<Name, string>, (changes: Partial<Record<Name, string>>) => void] {
  const [search, setSearch] = useSearchParams();
  const filters = Object.fromEntries(names.map((name) => [name, search.get(name) ?? ''])) as Record<Name, string>;
  const change = (changes: Partial<Record<Name, string>>): void => {
    // `search` is as old as the last render, which may be from before the previous change. The address is never stale.
    const current = Object.fromEntries(new URLSearchParams(location.search));
    const all = Object.entries({ ...current, ...changes }) as [string, string][];
    setSearch(
      all.filter(([, value]) => value !== ''),
      { replace: true, preventScrollReset: true },
    );
  };
  return [filters, change];
}
