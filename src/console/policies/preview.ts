/** A hook that previews a policy against past requests while the user edits it. */
import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { useEffect, useState } from 'react';
import { api, ApiError } from '../api/client.js';
import type { Evidence } from './words.js';

const PAUSE_MS = 250;

export interface Preview {
  evidence: Evidence | undefined;
  /** Why the form cannot be previewed yet. */
  error: ApiError | null;
  /** True while `evidence` is for an earlier state of the form. */
  isBehind: boolean;
}

function attempt(write: () => unknown): string | ApiError {
  try {
    return JSON.stringify(write());
  } catch (error) {
    if (error instanceof ApiError) return error;
    throw error;
  }
}

/** Requests a preview whenever typing pauses. `write` returns the request body, or throws a validation error. */
export function usePreview(path: string, write: () => unknown): Preview {
  const written = attempt(write);
  const body = typeof written === 'string' ? written : null;
  const [settled, setSettled] = useState(body);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(body), PAUSE_MS);
    return () => clearTimeout(timer);
  }, [body]);

  const { data, error, isPlaceholderData, isPending } = useQuery({
    queryKey: [path, settled],
    queryFn: () => api.post<Evidence>(path, JSON.parse(settled!)),
    enabled: settled !== null,
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  if (typeof written !== 'string') return { evidence: undefined, error: written, isBehind: false };
  if (body !== settled) return { evidence: data, error: null, isBehind: true };
  return { evidence: error ? undefined : data, error, isBehind: isPending || isPlaceholderData };
}
