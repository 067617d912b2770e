import { useSearchParams } from 'react-router';

/** Filters that live in the URL, so that a view can be linked to. An empty value is no filter. */
export function useFilters<Name extends string>(
  ...names: Name[]
): [Record<Name, string>, (changes: Partial<Record<Name, string>>) => void] {
  const [search, setSearch] = useSearchParams();
  const filters = Object.fromEntries(names.map((name) => [name, search.get(name) ?? ''])) as Record<Name, string>;
  const change = (changes: Partial<Record<Name, string>>): void => {
    const all = Object.entries({ ...Object.fromEntries(search), ...changes }) as [string, string][];
    setSearch(
      all.filter(([, value]) => value !== ''),
      { replace: true, preventScrollReset: true },
    );
  };
  return [filters, change];
}
