/** Stands in place of a stored error's message, which may have quoted a value. */
export const ERASED_MESSAGE = 'The message was erased.';
