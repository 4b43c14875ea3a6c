// A write can be refused over another record: its parent, or one that a delete or a foreign key reaches. The caller
// is told which rule refused it. The other record's id and values are only for a caller who may read that record.
import { hasCode, ValidationError, WritegateError, type Problem } from '../schema/errors.js';
import type { Key } from '../schema/row.js';

export type MayRead = (object: string, id: Key) => boolean | Promise<boolean>;

const REFUSED_ELSEWHERE = 'A related record does not allow this.';

/** The parent whose rule has found a problem. A missing lookup's target is named in the same way, but under its field. */
export function findParent({ field, constraint }: Problem): { object: string; id: Key } | undefined {
  const { object, id } = constraint ?? {};
  const isParent = field === '_record' && typeof object === 'string' && id !== undefined;
  return isParent ? { object, id: id as Key } : undefined;
}

/** A rule that has been evaluated has a message from the schema. Any other message may quote a value. */
function conceal({ field, code, message, rule, constraint }: Problem): Problem {
  const isFromSchema = code === 'rule_violation' && constraint?.reason !== 'unevaluable';
  return { field, code, message: isFromSchema ? message : REFUSED_ELSEWHERE, ...(rule && { rule }) };
}

/** What a caller may be told about their write to a record of one object. */
export class Disclosure {
  constructor(
    private readonly object: string,
    private readonly mayRead: MayRead,
  ) {}

  /** `about` is the object that the problems were found in. */
  async problems(problems: readonly Problem[], about = this.object): Promise<Problem[]> {
    const shown: Problem[] = [];
    for (const problem of problems)
      shown.push((await this.mayShow(problem, about)) ? problem : conceal(problem));
    return shown;
  }

  /** What to throw in place of an error. */
  async error(error: unknown): Promise<unknown> {
    if (error instanceof ValidationError) {
      const { object, fields, count } = error;
      const isOwn = (problem: Problem): boolean => problem.recordId === undefined && !findParent(problem);
      if (object === this.object && fields.every(isOwn)) return error;
      // The message is made anew, since it may begin with the other record's id.
      return new ValidationError(object, await this.problems(fields, object), { count });
    }
    if (!hasCode(error, 'PERMISSION_DENIED')) return error;
    const { object, id } = error.details;
    if (typeof object !== 'string' || id === undefined || (await this.mayRead(object, id as Key)))
      return error;
    return new WritegateError(error.code, `The database keeps a ${object} record as it is.`, { object });
  }

  private async mayShow(problem: Problem, about: string): Promise<boolean> {
    const parent = findParent(problem);
    if (parent && !(await this.mayRead(parent.object, parent.id))) return false;
    return problem.recordId === undefined ? about === this.object : this.mayRead(about, problem.recordId);
  }
}
