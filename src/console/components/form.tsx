/** A form that shows the API's validation errors beside their fields, and protects what is typed in it. */
import { createContext, type ReactNode, useContext, useEffect, useId, useRef } from 'react';
import type { ApiError, Problem } from '../api/client.js';
import { useUnsavedWork } from './unsaved.js';

const FormContext = createContext({ id: '', problems: [] as Problem[] });

/** A problem with `conditions[0].value` also counts as a problem with `conditions[0]`. */
function isAbout({ field }: Problem, name: string): boolean {
  return field === name || field.startsWith(`${name}.`) || field.startsWith(`${name}[`);
}

/** Returns a field's element id and its error. `name` is the API's name for the field. */
export function useField(name: string): { id: string; error: string | undefined } {
  const { id, problems } = useContext(FormContext);
  return { id: `${id}${name}`, error: problems.find((problem) => isAbout(problem, name))?.message };
}

interface FormProps {
  action: { error: ApiError | null; isPending: boolean; isSuccess: boolean };
  /** Leave it out if each of the form's buttons makes its own write. */
  onSubmit?: (form: FormData) => void;
  /** The form only asks a question or signs in, so leaving it loses nothing. */
  savesNothing?: boolean;
  className?: string;
  children: ReactNode;
}

function contentsOf(form: HTMLFormElement | null): string {
  const controls = form?.querySelectorAll<HTMLInputElement>('input, select, textarea') ?? [];
  return JSON.stringify([...controls].map(({ value, checked }) => [value, checked]));
}

/** Lists errors at the top with links to their fields, and keeps what the user typed. */
export function Form({ action, onSubmit, savesNothing, className = 'stack', children }: FormProps): ReactNode {
  const { isPending, isSuccess } = action;
  const error = action.error?.isConflict ? null : action.error;
  const id = useId();
  const form = useRef<HTMLFormElement>(null);
  const summary = useRef<HTMLDivElement>(null);
  useEffect(() => summary.current?.focus(), [error]);

  // The contents are read when the user first acts on them, because some controls fill in after the form appears.
  const saved = useRef<string>(undefined);
  const remember = (): void => void (saved.current ??= contentsOf(form.current));
  useEffect(() => {
    if (isSuccess) saved.current = undefined;
  }, [isSuccess]);
  useUnsavedWork(() => !savesNothing && saved.current !== undefined && saved.current !== contentsOf(form.current));

  const problems = error && (error.fields.length > 0 ? error.fields : [{ field: '', message: error.message }]);
  const entryFor = (problem: Problem): ReactNode => {
    const fields = [...(form.current?.querySelectorAll<HTMLElement>('[data-field]') ?? [])];
    const field = fields.findLast(({ dataset }) => isAbout(problem, dataset.field ?? ''));
    if (!field) return problem.field ? `${problem.field}: ${problem.message}` : problem.message;
    const focus = (event: { preventDefault(): void }): void => {
      event.preventDefault();
      field.querySelector<HTMLElement>('input, select, textarea')?.focus();
    };
    return (
      <a href={`#${id}${field.dataset.field}`} onClick={focus}>
        {field.querySelector('label, legend')?.textContent}: {problem.message}
      </a>
    );
  };

  return (
    <form
      ref={form}
      className={className}
      noValidate
      aria-busy={isPending}
      onFocusCapture={remember}
      onPointerDownCapture={remember}
      onKeyDownCapture={remember}
      // Autofill changes a control without any of those events.
      onInput={() => void (saved.current ??= '')}
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit?.(new FormData(event.currentTarget));
      }}
    >
      {problems && (
        <div ref={summary} className="notice bad summary" role="alert" tabIndex={-1}>
          <strong>There is a problem</strong>
          <ul>
            {problems.map((problem, index) => (
              <li key={index}>{entryFor(problem)}</li>
            ))}
          </ul>
        </div>
      )}
      <FormContext value={{ id, problems: problems ?? [] }}>{children}</FormContext>
    </form>
  );
}

export function textIn(form: FormData, name: string): string {
  return (form.get(name) as string | null) ?? '';
}
