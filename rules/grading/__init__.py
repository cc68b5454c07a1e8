"""The grader's stages, in the order that an answer passes through them.

rulebook, phrases         the frozen file, made ready for look-up
tokens, values, sentences text to words and typed values, compared by meaning
prompt, statements, tables the context to sentences and rows
facts, context            those to facts: each value with the words that label it
question, reading         what is asked, where the record speaks of it, and whether it can be answered
claims                    the answer to abstentions, offers, claimed checks and assertions
support, derived          whether each asserted value is in the record, or follows from it
decision                  the rules in order, with slots, polarity and prose for each kind of question
known                     the same rules where the right answer is known
"""
