/** Keeps track of work that the user has typed and not saved. `app/keep-work.tsx` asks before it is thrown away. */
import { useEffect, useRef } from 'react';

const checks = new Set<{ current: () => boolean }>();

/** Every `Form` calls this. Call it yourself for work that outlives one form, such as a wizard's earlier steps. */
export function useUnsavedWork(isUnsaved: () => boolean): void {
  const check = useRef(isUnsaved);
  check.current = isUnsaved;
  useEffect(() => {
    checks.add(check);
    return () => void checks.delete(check);
  }, []);
}

export function hasUnsavedWork(): boolean {
  return [...checks].some(({ current }) => current());
}
