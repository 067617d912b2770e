/** Advice for a form whose save was refused because someone else saved first. */
import type { ReactNode } from 'react';
import type { ApiError } from '../api/client.js';
import { Notice } from './page.js';

export function StaleAdvice({ error }: { error: ApiError | null }): ReactNode {
  return (
    error?.isStale && (
      <Notice title="What you entered is still here">
        <a href={location.href} target="_blank" rel="noreferrer">
          Open the current version in a new tab
        </a>
        , and copy your change into it.
      </Notice>
    )
  );
}
