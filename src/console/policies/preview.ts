/** A hook that previews a policy against past requests while the user edits it. */
import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { useEffect, useState } from 'react';
import { api, ApiError } from '../api/client.js';
import type { Evidence } from './words.js';

const DEBOUNCE_MS = 250;

export interface Preview {
  evidence: Evidence | undefined;
  /** Why the form cannot be previewed yet. */
  error: ApiError | null;
  /** True while `evidence` is for an earlier state of the form. */
  isOutdated: boolean;
}

function attempt(requestBody: () => unknown): string | ApiError {
  try {
    return JSON.stringify(requestBody());
  } catch (error) {
    if (error instanceof ApiError) return error;
    throw error;
  }
}

/** Requests a preview whenever typing pauses. `requestBody` returns the request body, or throws a validation error. */
export function usePreview(path: string, requestBody: () => unknown): Preview {
  const serialised = attempt(requestBody);
  const body = typeof serialised === 'string' ? serialised : null;
  const [debouncedBody, setDebouncedBody] = useState(body);
  useEffect(() => {
    const timer = setTimeout(() => setDebouncedBody(body), DEBOUNCE_MS);
    return () => clearTimeout(timer);
  }, [body]);

  const { data, error, isPlaceholderData, isPending } = useQuery({
    queryKey: [path, debouncedBody],
    queryFn: () => api.post<Evidence>(path, JSON.parse(debouncedBody!)),
    enabled: debouncedBody !== null,
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  if (typeof serialised !== 'string') return { evidence: undefined, error: serialised, isOutdated: false };
  if (body !== debouncedBody) return { evidence: data, error: null, isOutdated: true };
  return { evidence: error ? undefined : data, error, isOutdated: isPending || isPlaceholderData };
}
