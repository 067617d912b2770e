/** Tells a person who may not change policies why not, and who can. */
import type { ReactNode } from 'react';
import { useMe } from '../api/session.js';
import { Notice } from '../components/page.js';
import type { Choices } from './words.js';

/** Renders nothing for a person who may change them. */
export function PermissionNotice({ choices: { delegates }, what }: { choices: Choices; what: string }): ReactNode {
  const { canDelegate } = useMe();
  if (canDelegate) return null;
  return (
    <Notice tone="neutral" title={`You cannot ${what}`}>
      That takes a role that may both approve requests and set policies.{' '}
      {delegates.length > 0 ? `Who can: ${delegates.join(', ')}.` : 'Nobody in this workspace can yet.'}
    </Notice>
  );
}
