/** Warns an approver about effects of approving that the request's values do not show. */
import type { ReactNode } from 'react';
import { caveatsOf } from '../../engine/approval-words.js';
import { Notice } from '../components/page.js';
import type { Approval } from './words.js';

export function Caveats({ approval }: { approval: Approval }): ReactNode {
  return caveatsOf(approval).map(({ title, text }) => (
    <Notice key={text} tone={title ? 'warning' : 'info'} title={title}>
      {text}
    </Notice>
  ));
}
