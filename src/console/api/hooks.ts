/** React Query hooks for reading from and writing to the API. */
import {
  QueryCache,
  QueryClient,
  useInfiniteQuery,
  useMutation,
  type UseMutationResult,
  useQuery,
} from '@tanstack/react-query';
import { useRef } from 'react';
import { api, type ApiError, withQuery } from './client.js';
import type { Page } from './wire.js';

declare module '@tanstack/react-query' {
  interface Register {
    defaultError: ApiError;
  }
}

export const SESSION = '/v1/session';
const LIVE_MS = 2000;

export const queries: QueryClient = new QueryClient({
  // By default React Query queues a write while the browser is offline, and sends it later. An approval must never be
  // delayed like that.
  defaultOptions: { queries: { retry: false, networkMode: 'always' }, mutations: { networkMode: 'always' } },
  queryCache: new QueryCache({
    onError({ status }, { queryKey }) {
      if (status === 401 && queryKey[0] !== SESSION) void queries.invalidateQueries({ queryKey: [SESSION] });
    },
  }),
});

export interface Loading<Data> {
  data: Data | undefined;
  error: ApiError | null;
  refetch: () => unknown;
}

interface Options {
  /** Refetch every two seconds. */
  live?: boolean;
  /** Never show data that was cached on an earlier visit to the page. */
  fresh?: boolean;
}

function timing({ live, fresh }: Options): { refetchInterval: number | false; gcTime?: number } {
  return { refetchInterval: live ? LIVE_MS : false, ...(fresh && { gcTime: 0 }) };
}

/** Fetches `path`, or nothing if it is null. */
export function useGet<Data>(path: string | null, options: Options = {}): Loading<Data> {
  return useQuery({
    queryKey: [path],
    queryFn: () => api.get<Data>(path ?? ''),
    enabled: path !== null,
    ...timing(options),
  });
}

/** Fetches every page of a list that is known to be short, such as the agents. */
export function useAll<Item>(path: string, options: Options = {}): Loading<Item[]> {
  return useQuery({
    queryKey: [path, 'all'],
    async queryFn() {
      const items: Item[] = [];
      let cursor: string | null = null;
      do {
        const page: Page<Item> = await api.get(withQuery(path, { limit: 500, cursor }));
        items.push(...page.items);
        cursor = page.next;
      } while (cursor !== null);
      return items;
    },
    ...timing(options),
  });
}

export interface Paged<Item> extends Loading<Item[]> {
  /** Loads the next page. Undefined at the end of the list. */
  more: (() => void) | undefined;
}

export function usePaged<Item>(path: string, options: Options = {}): Paged<Item> {
  const { data, error, refetch, hasNextPage, fetchNextPage } = useInfiniteQuery({
    queryKey: [path, 'paged'],
    queryFn: ({ pageParam }) => api.get<Page<Item>>(withQuery(path, { cursor: pageParam })),
    initialPageParam: null as string | null,
    getNextPageParam: ({ next }) => next,
    select: itemsOf<Item>,
    ...timing(options),
  });
  return { data, error, refetch, more: hasNextPage ? () => void fetchNextPage() : undefined };
}

function itemsOf<Item>({ pages }: { pages: Page<Item>[] }): Item[] {
  return pages.flatMap(({ items }) => items);
}

export type Action<Input, Result> = UseMutationResult<Result, ApiError, Input>;

/** The longest that a double click takes, by most systems' default. */
const DOUBLE_CLICK_MS = 500;

/** A quick write changes the page between the two clicks, so the second would land on whatever is there by then. */
function ignoreSecondClick(): void {
  const ignore = (event: MouseEvent): void => {
    if (event.detail < 2) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener('click', ignore, { capture: true, signal: AbortSignal.timeout(DOUBLE_CLICK_MS) });
}

const succeeded = new Set<unknown>();

/** Whether a write has succeeded and its form does not know yet. The page may move on then, and nothing is lost. */
export function hasJustSaved(): boolean {
  return succeeded.size > 0;
}

/**
 * Makes a write. Whether it succeeds or fails, every query is then refetched, so the page shows the server's state.
 *
 * `mutate` guards against double submission. It ignores a call while the last is under way, and a repeat of one that
 * succeeded within the time of a double click.
 */
export function useAction<Result, Input = void>(
  write: (input: Input) => Promise<Result>,
  onSuccess?: (result: Result) => unknown,
): Action<Input, Result> {
  // `isPending` changes only at the next render, which can come after the second click.
  const last = useRef({ input: '', at: -Infinity, isUnderWay: false });
  const action = useMutation<Result, ApiError, Input>({
    mutationFn: async (input) => write(input),
    onSuccess(result) {
      succeeded.add(last);
      onSuccess?.(result);
    },
    async onSettled(_result, error) {
      await queries.invalidateQueries();
      succeeded.delete(last);
      last.current = { ...last.current, isUnderWay: false, ...(error && { at: -Infinity }) };
    },
  });
  const mutate: typeof action.mutate = (...call) => {
    const input = JSON.stringify(call[0] instanceof FormData ? [...call[0]] : [call[0]]);
    const at = performance.now();
    const isRepeat = input === last.current.input && at - last.current.at < DOUBLE_CLICK_MS;
    if (last.current.isUnderWay || isRepeat) return;
    last.current = { input, at, isUnderWay: true };
    ignoreSecondClick();
    action.mutate(...call);
  };
  return { ...action, mutate };
}
