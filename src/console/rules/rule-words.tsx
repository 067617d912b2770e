/** Shows a spend rule's severity, name and description. */
import type { ReactNode } from 'react';
import { Badge, SeverityBadge } from '../components/badge.js';
import { Untrusted } from '../components/untrusted.js';
import { sentenceOf } from './kinds.js';
import type { Rule } from './views.js';

/** The name is untrusted, because a model may have written it. */
export function RuleWords({ rule }: { rule: Rule }): ReactNode {
  return (
    <span className="rule-words">
      <span>{rule.enabled ? <SeverityBadge severity={rule.severity} /> : <Badge>Off</Badge>}</span>
      <strong>
        <Untrusted text={rule.name} />
      </strong>
      <span className="muted">{sentenceOf(rule)}</span>
    </span>
  );
}
