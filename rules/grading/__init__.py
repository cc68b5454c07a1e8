"""The grader's stages, in the order that an answer passes through them.

1. Values: `rulebook` and `phrases` ready the frozen file; `tokens` and `lexer` read text into typed `values`.
2. Context: `prompt` finds it, `sentences`, `tables` and `statements` cut it up, and `facts` labels each value.
3. Question: `question` reads what is asked, `reading` where the record speaks of it, `answerability` what it lacks.
4. Claims: `claims` and `rereading` sort the answer's parts, and `echoes` finds the statement that each follows.
5. Decision: `decision` applies the rules of the remaining modules in order; `known` does so where the answer is known.
"""
