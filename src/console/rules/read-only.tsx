/** Explains why the user cannot change the spend rules. */
import type { ReactNode } from 'react';
import { useMe } from '../api/session.js';
import { Notice } from '../components/page.js';
import type { Settings } from './views.js';

/** Renders the children instead if the user can change them. */
export function ReadOnly({ settings, children }: { settings: Settings; children?: ReactNode }): ReactNode {
  const { canDelegate } = useMe();
  if (settings.from_file) {
    return (
      <Notice tone="neutral" title="These rules come from a file">
        Whoever runs Countersign can change them there.
      </Notice>
    );
  }
  if (canDelegate) return children;
  return (
    <Notice tone="neutral" title="You cannot change these rules">
      That takes a role that may both approve requests and set spend rules, such as admin.
    </Notice>
  );
}
